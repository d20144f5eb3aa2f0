find_package(GTest REQUIRED)
include(GoogleTest)

# Tests take longer to compile than to run.
add_compile_options($<$<CONFIG:Release>:-O2>)

# A precompiled header can be shared only by targets with the same flags, so its owner is a program too.
if(MRC_PRECOMPILE)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_executable(test_headers ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(test_headers PRIVATE GTest::gmock GTest::gtest_main)
  target_precompile_headers(test_headers PRIVATE <gtest/gtest.h> <algorithm> <chrono> <span> <thread>)
endif()

# mrc_test(NAME SOURCES ... USES ...) makes the GoogleTest program NAME_test.
function(mrc_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  if(MRC_PRECOMPILE)
    target_precompile_headers(${name}_test REUSE_FROM test_headers)
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(base)
add_subdirectory(wire)
add_subdirectory(transport)
add_subdirectory(conformance)
add_subdirectory(host)
add_subdirectory(rendezvous)
add_subdirectory(stream)
add_subdirectory(perf)
add_subdirectory(fabric)
add_subdirectory(capture)
add_subdirectory(frames)
add_subdirectory(lab)
add_subdirectory(cli)

find_package(GTest REQUIRED)
include(GoogleTest)

# Tests take longer to compile than to run.
add_compile_options($<$<CONFIG:Release>:-O1>)

# mrc_test(NAME SOURCES ... USES ...) makes the GoogleTest program NAME_test.
function(mrc_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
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
add_subdirectory(network)
add_subdirectory(fabric)
add_subdirectory(capture)
add_subdirectory(frames)
add_subdirectory(lab)
add_subdirectory(cli)

find_package(GTest REQUIRED)
include(GoogleTest)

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
add_subdirectory(host)
add_subdirectory(cli)

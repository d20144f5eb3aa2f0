mrc_test(control SOURCES device_test.cpp profiles_test.cpp routed_test.cpp store_test.cpp USES mrc_tools_watch mrc_tools_lab mrc_api_cpp)
target_compile_definitions(control_test PRIVATE MRC_STATE_SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/state-format-1.toml")

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(case Settings LiveTraffic MemoryLab VethLab Watching)
  add_test(NAME Ctl.${case} COMMAND Python3::Interpreter -B -m unittest -v test_ctl.${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Ctl.${case} PROPERTIES
    TIMEOUT 300 ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools/lab")
endforeach()

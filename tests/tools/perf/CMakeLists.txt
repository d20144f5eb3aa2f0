mrc_test(perf SOURCES perf_test.cpp USES mrc_tools_perf)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(case test_command.Measurements test_command.TwoEnds test_command.SecondProcess test_bench.Verdicts)
  string(REGEX REPLACE ".*\\." "Perf." name ${case})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest -v ${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 PROCESSORS 2
    ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")
endforeach()

if(TARGET write_example)
  add_test(NAME Example.Write COMMAND write_example)
  set_tests_properties(Example.Write PROPERTIES TIMEOUT 60 PASS_REGULAR_EXPRESSION
    "^received \"hello over every plane\" with immediate 42\n[1-9][0-9]* good paths to 127.0.0.1[^\n]*\n[1-9][0-9]* good paths to 127.0.0.2[^\n]*\n$")
endif()

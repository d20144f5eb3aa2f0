mrc_test(report SOURCES binning_test.cpp USES mrc_sim_report)

add_executable(sample_page sample_page.cpp)
target_link_libraries(sample_page PRIVATE mrc_sim_report)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(case Command Damage Browser)
  add_test(NAME Report.${case} COMMAND Python3::Interpreter -B -m unittest -v test_report.${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Report.${case} PROPERTIES TIMEOUT 300 SKIP_REGULAR_EXPRESSION "OK \\(skipped="
    ENVIRONMENT
      "MRC=$<TARGET_FILE:mrc>;SAMPLE_PAGE=$<TARGET_FILE:sample_page>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools/cli")
endforeach()

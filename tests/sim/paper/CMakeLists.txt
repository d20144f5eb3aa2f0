mrc_test(paper SOURCES assessment_test.cpp paper_test.cpp USES mrc_sim_paper)
target_compile_definitions(paper_test PRIVATE
  MRC_SCENARIOS="${PROJECT_SOURCE_DIR}/scenarios" MRC_SANITIZED=$<BOOL:${MRC_SANITIZE}>)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME Paper.Command COMMAND Python3::Interpreter -B -m unittest -v test_paper
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Paper.Command PROPERTIES TIMEOUT 300
  ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools/cli")

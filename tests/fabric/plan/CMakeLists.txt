mrc_test(plan SOURCES design_test.cpp export_test.cpp USES mrc_fabric_plan)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME PlanCommand COMMAND Python3::Interpreter -B -m unittest -v test_plan
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/tools/cli)
set_tests_properties(PlanCommand PROPERTIES TIMEOUT 300 ENVIRONMENT MRC=$<TARGET_FILE:mrc>)

mrc_test(group SOURCES collectives_test.cpp failures_test.cpp joining_test.cpp reduction_test.cpp USES mrc_api_collectives)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
if(TARGET all_reduce_example)
  foreach(case Measurements LostRanks Networks)
    add_test(NAME Group.${case} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_ranks.py ${case})
    set_property(TEST Group.${case} PROPERTY ENVIRONMENT MRC=$<TARGET_FILE:mrc>
      EXAMPLE=$<TARGET_FILE:all_reduce_example> PYTHONPATH=${PROJECT_SOURCE_DIR}/bench:${PROJECT_SOURCE_DIR}/tests/tools/lab)
    set_tests_properties(Group.${case} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
  endforeach()
endif()

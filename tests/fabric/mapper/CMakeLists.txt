mrc_test(mapper SOURCES inference_test.cpp loops_test.cpp simulated_test.cpp USES mrc_sim_simulator)
target_compile_definitions(mapper_test PRIVATE MRC_SCENARIOS="${PROJECT_SOURCE_DIR}/scenarios")

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(map_test name cases)
  add_test(NAME Map.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_map.py ${cases})
  set_tests_properties(Map.${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools/lab;${ARGN}")
endfunction()

map_test(Memory "BadInput;Memory")
map_test(Veth Veth)
# Only an ordinary user's lab has a user namespace to join.
map_test(VethAsOrdinaryUser Veth.test_a_check_denies_a_dead_link LAB_USER=54321)

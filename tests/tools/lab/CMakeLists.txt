find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(lab_test name case)
  add_test(NAME Lab.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_lab.py ${case})
  set_tests_properties(Lab.${name} PROPERTIES
    TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;${ARGN}")
endfunction()

add_test(NAME Lab.Prediction COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_prediction.py)
set_tests_properties(Lab.Prediction PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "MRC=$<TARGET_FILE:mrc>")

lab_test(BadInput BadInput)
lab_test(Memory Memory)
lab_test(Veth Veth)
# Root's labs have no user namespace, so root runs the tests once more as somebody else.
lab_test(VethAsOrdinaryUser Veth LAB_USER=54321)
lab_test(MemoryAsOrdinaryUser Memory.test_only_the_owner_is_heard LAB_USER=54321)

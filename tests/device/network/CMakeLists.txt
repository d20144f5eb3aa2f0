find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(case Healthy Encryption SmallMtu Faults Refusals)
  add_test(NAME Network.${case} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_planes.py ${case})
  set_tests_properties(Network.${case} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")
endforeach()

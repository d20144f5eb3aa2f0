# 0.1/ holds what that release wrote, and its examples. Nothing there may be edited or made anew, so the
# sources have an ending that formatters and linters pass over.
foreach(name write all_reduce)
  configure_file(0.1/${name}.cpp.txt released_${name}.cpp COPYONLY)
  add_executable(released_${name} ${CMAKE_CURRENT_BINARY_DIR}/released_${name}.cpp)
  target_link_libraries(released_${name} PRIVATE mrc_shared Threads::Threads)
endforeach()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME Compatibility COMMAND Python3::Interpreter -B -m unittest -v test_released
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Compatibility PROPERTIES TIMEOUT 300)
set_property(TEST Compatibility PROPERTY ENVIRONMENT
  MRC=$<TARGET_FILE:mrc> WRITE=$<TARGET_FILE:released_write> ALL_REDUCE=$<TARGET_FILE:released_all_reduce>
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools/cli)

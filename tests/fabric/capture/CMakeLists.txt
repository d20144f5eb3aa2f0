mrc_test(capture SOURCES capture_test.cpp USES mrc_fabric_capture)

add_executable(sample_capture sample_capture.cpp)
target_include_directories(sample_capture PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sample_capture PRIVATE mrc_fabric_capture)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(name Decode.Formats Decode.Refusals Decode.Reference Wireshark.Fields Wireshark.Reference)
  string(REPLACE "Decode" "test_decode" case ${name})
  string(REPLACE "Wireshark" "test_wireshark" case ${case})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest -v ${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_REGULAR_EXPRESSION "OK \\(skipped="
    ENVIRONMENT "MRC=$<TARGET_FILE:mrc>;SAMPLE_CAPTURE=$<TARGET_FILE:sample_capture>")
endforeach()

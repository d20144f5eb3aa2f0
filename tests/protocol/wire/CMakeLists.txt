find_package(rapidcheck REQUIRED)

mrc_test(wire
  SOURCES crc32_test.cpp frame_test.cpp packet_test.cpp property_test.cpp vectors_test.cpp
  USES mrc_protocol_wire nlohmann_json::nlohmann_json rapidcheck)

mrc_test(frames SOURCES live_fabric_test.cpp memory_port_test.cpp routes_test.cpp USES mrc_tools_lab mrc_api_cpp)
# A program of its own, because it enters a user namespace for good.
mrc_test(packet_port SOURCES packet_port_test.cpp USES mrc_api_cpp)

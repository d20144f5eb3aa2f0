mrc_test(collective SOURCES collective_test.cpp USES mrc_protocol_collective)

mrc_test(rendezvous SOURCES rendezvous_test.cpp USES mrc_api_cpp)

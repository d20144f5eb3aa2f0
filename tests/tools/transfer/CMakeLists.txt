mrc_test(stream SOURCES files_test.cpp stream_test.cpp USES mrc_stream)

mrc_test(transfer SOURCES files_test.cpp stream_test.cpp USES mrc_tools_transfer)

mrc_test(format SOURCES format_test.cpp USES mrc_format)

mrc_test(text SOURCES format_test.cpp USES mrc_base_text)

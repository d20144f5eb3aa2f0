mrc_test(base SOURCES base_test.cpp USES mrc_base_text)

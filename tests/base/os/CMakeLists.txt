mrc_test(os SOURCES channel_test.cpp USES mrc_base_text)

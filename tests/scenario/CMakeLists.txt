mrc_test(htsim SOURCES htsim_test.cpp USES mrc_scenario)

mrc_test(results SOURCES results_test.cpp USES mrc_sim_results)

mrc_test(sim SOURCES event_queue.cpp random_scenario.cpp trust_test.cpp USES mrc_sim)

mrc_test(sim
  SOURCES arithmetic_test.cpp behaviour_test.cpp event_queue.cpp random_scenario.cpp trust_test.cpp
  USES mrc_sim)

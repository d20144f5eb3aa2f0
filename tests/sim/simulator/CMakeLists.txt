mrc_test(sim
  SOURCES
    arithmetic_test.cpp behaviour_test.cpp budget_test.cpp congestion_test.cpp device_settings_test.cpp
    event_queue.cpp examples_test.cpp random_scenario.cpp trust_test.cpp watch_test.cpp
  USES mrc_sim_simulator)
target_compile_definitions(sim_test PRIVATE MRC_SCENARIOS="${PROJECT_SOURCE_DIR}/scenarios")

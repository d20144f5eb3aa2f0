mrc_test(htsim SOURCES htsim_test.cpp USES mrc_sim_scenario)
mrc_test(scenario SOURCES reader_test.cpp removal_test.cpp traffic_test.cpp watch_test.cpp USES mrc_sim_scenario)
target_compile_definitions(scenario_test PRIVATE MRC_SCENARIOS="${PROJECT_SOURCE_DIR}/scenarios")

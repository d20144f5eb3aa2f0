mrc_layer(workload USES mrc_scenario mrc_results mrc_collective)

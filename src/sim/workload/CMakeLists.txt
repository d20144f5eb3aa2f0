mrc_layer(workload
  SOURCES
    collective_workload.cpp
    flows_demand.cpp
    flows_report.cpp
    flows_workload.cpp
    straggler.cpp
    teams.cpp
    training_log.cpp
    training_workload.cpp
    workload.cpp
  USES mrc_scenario mrc_results mrc_collective mrc_ranks)

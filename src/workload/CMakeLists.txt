mrc_layer(workload
  SOURCES
    flows_demand.cpp
    flows_report.cpp
    flows_workload.cpp
    workload.cpp
  USES mrc_scenario mrc_results mrc_collective)

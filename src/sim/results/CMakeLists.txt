mrc_layer(results
  SOURCES figures.cpp folder.cpp job_output.cpp json.cpp summary.cpp tables.cpp
  USES mrc_fabric mrc_format mrc_mapper mrc_scenario)

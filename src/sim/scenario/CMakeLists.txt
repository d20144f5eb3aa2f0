mrc_layer(scenario
  SOURCES
    dependencies.cpp effect.cpp
    fabric_checks.cpp
    htsim_files.cpp
    htsim_matrix.cpp
    htsim_text.cpp
    htsim_topo.cpp
    htsim_triggers.cpp
    job_reader.cpp
    nic_list.cpp
    overrides.cpp
    patterns.cpp
    placement.cpp
    reader.cpp
    resolved.cpp
    roce.cpp
    traffic.cpp
    transport.cpp
    values.cpp
  USES mrc_fabric mrc_collective mrc_mapper)

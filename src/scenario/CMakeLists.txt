mrc_layer(scenario
  SOURCES
    dependencies.cpp
    nic_list.cpp
    overrides.cpp
    patterns.cpp
    reader.cpp
    resolved.cpp
    roce.cpp
    traffic.cpp
    transport.cpp
    values.cpp
  USES mrc_fabric mrc_collective)

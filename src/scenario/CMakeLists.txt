mrc_layer(scenario SOURCES roce.cpp USES mrc_fabric mrc_collective)

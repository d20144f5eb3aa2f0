mrc_layer(scenario USES mrc_fabric mrc_collective)

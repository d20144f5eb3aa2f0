mrc_layer(results USES mrc_fabric)

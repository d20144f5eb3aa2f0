mrc_layer(collective USES mrc_base)

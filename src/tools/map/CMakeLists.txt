# The mapper on real frames: what `mrc map` does.
mrc_layer(agents SOURCES denials.cpp patrol.cpp site.cpp USES mrc_admin mrc_lab mrc_mapper)

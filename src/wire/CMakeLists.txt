mrc_layer(wire SOURCES address.cpp USES mrc_base PkgConfig::isal)

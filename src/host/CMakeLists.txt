mrc_layer(host SOURCES socket_address.cpp USES mrc_wire PkgConfig::mnl PkgConfig::sodium Threads::Threads)
add_subdirectory(rendezvous)

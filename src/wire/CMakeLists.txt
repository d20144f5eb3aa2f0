mrc_layer(wire
  SOURCES address.cpp icrc.cpp ip_header.cpp packet_codec.cpp
  USES mrc_base PkgConfig::isal)

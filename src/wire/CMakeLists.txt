mrc_layer(wire
  SOURCES address.cpp ethernet.cpp frame_codec.cpp icrc.cpp ip_header.cpp packet_codec.cpp
          routing_header.cpp switching.cpp usid.cpp
  USES mrc_base PkgConfig::isal)

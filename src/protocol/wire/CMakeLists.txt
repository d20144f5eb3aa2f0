mrc_layer(wire
  SOURCES address.cpp crc32.cpp ethernet.cpp frame_codec.cpp icrc.cpp ip_header.cpp mac_text.cpp
          packet_codec.cpp routing_header.cpp switching.cpp usid.cpp
  USES mrc_base PkgConfig::isal)

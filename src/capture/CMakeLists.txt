# Capture files: writing them, reading them, and explaining their frames.
mrc_layer(capture
  SOURCES writer.cpp
  USES mrc_wire)
target_link_libraries(mrc_capture PRIVATE PkgConfig::pcap)

# Capture files: writing them, reading them, and explaining their frames.
mrc_layer(capture
  SOURCES dissector.cpp explain.cpp fields.cpp meaning.cpp reader.cpp summary.cpp writer.cpp
  USES mrc_fabric)
target_link_libraries(mrc_capture PRIVATE PkgConfig::pcap)

install(FILES mrc.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/softmrc/wireshark)

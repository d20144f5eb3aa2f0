# Capture files: writing them, reading them, and explaining their frames.
mrc_library(USES base/core base/os base/text protocol/wire fabric/model
  LINKS PkgConfig::pcap)

install(FILES mrc.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/softmrc/wireshark)

# Keys, and the sealing and opening of packets.
mrc_library(USES base/core base/os protocol/wire protocol/engine device/planes
  LINKS PkgConfig::gcrypt PkgConfig::sodium)

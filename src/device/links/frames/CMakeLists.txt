# MRC as whole Ethernet frames, over packet sockets or shared memory.
mrc_library(USES base/core base/os base/text protocol/wire fabric/routes device/planes device/encryption
  device/links/common)

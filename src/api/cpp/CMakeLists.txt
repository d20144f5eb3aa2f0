# The C++ library of include/softmrc: devices, regions and connections.
mrc_library(USES base/core base/text protocol/wire device/planes device/encryption device/rendezvous
  device/datapath)

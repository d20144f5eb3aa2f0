# A device's stored state, and the channel to the processes that follow it.
mrc_library(USES base/core base/os base/text protocol/wire protocol/engine
  LINKS PkgConfig::isal)

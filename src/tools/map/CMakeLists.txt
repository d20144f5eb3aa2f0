# What `mrc map` does: the mapper on real frames.
mrc_library(USES base/core base/os base/text protocol/wire fabric/model fabric/mapper device/control device/encryption
  device/links/frames tools/ctl)

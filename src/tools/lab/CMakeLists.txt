# What `mrc lab` does: switches in real time, and hosts in network namespaces.
mrc_library(USES base/core base/os base/text protocol/wire fabric/model fabric/routes fabric/plan fabric/capture
  device/encryption device/links/frames tools/map)

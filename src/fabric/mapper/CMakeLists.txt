# Which loops to probe, and which parts explain the lost probes.
mrc_library(USES base/core base/text protocol/wire fabric/model)

# What `mrc ctl` does: showing and changing the state of devices, by the names of a fabric's parts.
mrc_library(USES base/core base/text protocol/wire fabric/model device/control device/planes device/datapath)

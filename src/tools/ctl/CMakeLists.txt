# What `mrc ctl` does: running devices in a fabric's terms.
mrc_library(USES base/core base/text protocol/wire fabric/model device/control device/planes device/datapath)

# What one NIC knows about its fabric, and the file that holds it.
mrc_library(USES base/core base/text protocol/wire protocol/engine fabric/model)

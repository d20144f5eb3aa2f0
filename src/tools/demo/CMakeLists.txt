# What `mrc demo` does.
mrc_library(USES base/core base/os base/text protocol/wire fabric/model device/rendezvous tools/transfer tools/lab)

# What `mrc demo` does.
mrc_library(USES base/core base/os protocol/wire fabric/model device/rendezvous tools/transfer tools/lab)

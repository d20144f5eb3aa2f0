# What `mrc perf` does.
mrc_library(USES base/core base/os protocol/collective device/rendezvous api/cpp api/collectives)

# What `mrc perf` does.
mrc_library(USES base/core base/os base/text protocol/collective fabric/model device/rendezvous api/cpp
  api/collectives tools/common tools/lab)

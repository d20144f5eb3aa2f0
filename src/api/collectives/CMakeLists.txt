# Groups of ranks and their collectives, in C++ and in C.
mrc_library(USES base/core base/os base/text protocol/collective device/planes api/cpp)

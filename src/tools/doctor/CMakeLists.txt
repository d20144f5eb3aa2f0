# What `mrc doctor` tries.
mrc_library(USES base/os device/planes device/encryption device/links/udp)

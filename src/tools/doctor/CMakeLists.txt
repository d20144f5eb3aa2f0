# What `mrc doctor` tries.
mrc_library(USES base/os base/text device/planes device/encryption device/links/udp)

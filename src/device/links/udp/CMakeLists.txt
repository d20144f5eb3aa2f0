# MRC over the kernel's UDP sockets.
mrc_library(USES base/core base/os protocol/wire protocol/engine device/planes device/encryption device/links/common)

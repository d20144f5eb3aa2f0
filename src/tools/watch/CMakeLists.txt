# What `mrc top` and `mrc metrics` do.
mrc_library(USES base/core base/os base/text device/control tools/ctl
  LINKS ${CIVETWEB})

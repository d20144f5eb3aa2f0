# The short TCP conversation in which two ends meet.
mrc_library(USES base/os base/text device/encryption
  LINKS PkgConfig::sodium)

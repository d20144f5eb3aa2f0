# Headers and frames to and from bytes, the iCRC, and uSID addresses.
mrc_library(USES base/core
  LINKS PkgConfig::isal)

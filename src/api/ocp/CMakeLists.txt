# The OCP's C interface: mrc.h and mrc_ctl.h.
mrc_library(USES base/os fabric/routes device/control device/datapath api/verbs)

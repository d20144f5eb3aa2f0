# The baseline: RoCEv2 with ECMP, PFC and DCQCN.
mrc_library(USES base/core fabric/model sim/core)

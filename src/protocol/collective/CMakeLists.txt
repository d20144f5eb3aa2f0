# Collective algorithms as schedules of writes.
mrc_library(USES base/core)

# Sweeps and comparisons.
mrc_library(USES base/core base/text sim/scenario sim/results sim/mpi sim/simulator sim/report)

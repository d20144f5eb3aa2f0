# What every simulated network runs on: windows of time, mailboxes and threads.
mrc_library(USES base/core fabric/model fabric/mapper sim/scenario sim/results sim/mpi sim/workload
  LINKS Threads::Threads)

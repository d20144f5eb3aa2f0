mrc_layer(perf
  SOURCES channel.cpp histogram.cpp local_run.cpp memory.cpp plan.cpp result.cpp session.cpp workloads.cpp
  USES mrc_host)

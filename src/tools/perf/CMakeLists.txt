mrc_layer(perf
  SOURCES
    channel.cpp collectives.cpp histogram.cpp local_run.cpp memory.cpp operands.cpp plan.cpp result.cpp session.cpp workloads.cpp
  USES mrc_group mrc_host)

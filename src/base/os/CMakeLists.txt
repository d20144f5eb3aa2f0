# What Linux offers: descriptors, the clock, threads, sockets, netlink and namespaces.
mrc_library(USES base/core
  LINKS PkgConfig::mnl Threads::Threads)

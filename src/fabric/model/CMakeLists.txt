# Topology, the names of its parts, the address plan, switches, ports and faults.
mrc_library(USES base/core base/text protocol/wire)

mrc_layer(group
  SOURCES
    addresses.cpp agreement.cpp board.cpp c_interface.cpp call.cpp collective_run.cpp group.cpp hub.cpp join.cpp
    launcher.cpp ledger.cpp member.cpp messages.cpp peer.cpp reduction.cpp scheduled_run.cpp
  USES mrc_collective mrc_host)

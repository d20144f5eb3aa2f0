mrc_layer(host
  SOURCES
    carrier_watch.cpp connect.cpp datapath.cpp device.cpp driver.cpp frame_link.cpp
    intake.cpp interface.cpp local_plane.cpp offer.cpp peer_addresses.cpp progress.cpp
    receive_batch.cpp send_batch.cpp socket_address.cpp survey.cpp udp_link.cpp udp_port.cpp udp_receiver.cpp udp_sender.cpp
    udp_socket.cpp
    agent.cpp denial.cpp endpoint_calls.cpp guests.cpp observer.cpp path_policy.cpp placer.cpp profile_lease.cpp
  USES mrc_control mrc_transport PkgConfig::mnl PkgConfig::sodium Threads::Threads)
add_subdirectory(encryption)
add_subdirectory(frames)
add_subdirectory(rendezvous)

target_sources(mrc_host PRIVATE
  attachment.cpp
  fabric_socket.cpp
  memory_port.cpp
  memory_ring.cpp
  node_routes.cpp
  packet_port.cpp
  port_claim.cpp
  route_file.cpp)

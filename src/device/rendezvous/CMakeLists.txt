target_sources(mrc_host PRIVATE
  channel.cpp
  endpoint.cpp
  handshake.cpp
  listener.cpp
  printable.cpp
  rendezvous.cpp
  socket_owner.cpp
  tcp.cpp)

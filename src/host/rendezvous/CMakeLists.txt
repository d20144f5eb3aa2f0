target_sources(mrc_host PRIVATE
  channel.cpp
  endpoint.cpp
  key_exchange.cpp
  listener.cpp
  printable.cpp
  rendezvous.cpp
  tcp.cpp)

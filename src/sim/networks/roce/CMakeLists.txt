target_sources(mrc_sim PRIVATE
  dcqcn.cpp
  nic.cpp
  parameters.cpp
  requester.cpp
  roce_network.cpp
  routes.cpp
  switch.cpp)

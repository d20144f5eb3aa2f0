target_sources(mrc_sim PRIVATE agent.cpp host.cpp medium.cpp mrc_network.cpp paths.cpp switches.cpp)

mrc_layer(lab
  SOURCES embedded_fabric.cpp fabric_status.cpp live_fabric.cpp nic_lender.cpp node_plan.cpp patch_panel.cpp
          switch_network.cpp
  USES mrc_fabric mrc_host mrc_capture mrc_stream)

# `mrc demo`.
target_sources(mrc_lab PRIVATE demo.cpp demo_traffic.cpp)

# `mrc lab`: the hosts, the lab's process and its control socket.
target_sources(mrc_lab PRIVATE
  control_messages.cpp control_server.cpp control_socket.cpp host_network.cpp host_program.cpp host_view.cpp
  lab.cpp lab_client.cpp lab_plan.cpp lab_process.cpp namespaces.cpp netlink.cpp processes.cpp state_folder.cpp)
target_link_libraries(mrc_lab PRIVATE nlohmann_json::nlohmann_json)

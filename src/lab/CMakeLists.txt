mrc_layer(lab
  SOURCES embedded_fabric.cpp fabric_status.cpp live_fabric.cpp nic_lender.cpp node_plan.cpp patch_panel.cpp
          switch_network.cpp
  USES mrc_fabric mrc_host mrc_capture)

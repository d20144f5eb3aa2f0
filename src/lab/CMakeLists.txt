mrc_layer(lab
  SOURCES embedded_fabric.cpp fabric_status.cpp nic_lender.cpp node_plan.cpp
  USES mrc_fabric mrc_host mrc_capture)

mrc_layer(fabric
  SOURCES address_plan.cpp config.cpp element.cpp element_names.cpp faults.cpp port_settings.cpp switch.cpp
          switch_table.cpp topology.cpp
  USES mrc_wire)

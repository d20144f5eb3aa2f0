mrc_layer(plan
  SOURCES
    cabling.cpp
    design.cpp
    export.cpp
    folder.cpp
    linux_batch.cpp
    path_lookup.cpp
    proposal.cpp
    proposal_output.cpp
    sonic_config.cpp
    table_builder.cpp
    verifier.cpp
    walker.cpp
  USES mrc_fabric mrc_format mrc_host mrc_lab)

mrc_layer(study
  SOURCES
    batch.cpp compare.cpp compare_output.cpp dealer.cpp files.cpp grid.cpp metrics.cpp one_plane.cpp sweep.cpp
    sweep_output.cpp
  USES mrc_report mrc_sim)

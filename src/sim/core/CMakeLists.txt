mrc_layer(sim
  SOURCES
    application.cpp budget.cpp estimate.cpp fault_schedule.cpp gather.cpp links.cpp outcome.cpp probing.cpp
    recorder.cpp run.cpp simulate.cpp workers.cpp world.cpp
  USES mrc_mapper mrc_workload mrc_transport)
target_link_libraries(mrc_sim PRIVATE Threads::Threads)
add_subdirectory(mrc)
add_subdirectory(roce)

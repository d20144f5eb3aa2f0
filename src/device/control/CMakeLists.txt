mrc_layer(control
  SOURCES
    channel.cpp controller.cpp ev.cpp event_stream.cpp messages.cpp private_descriptor.cpp profiles.cpp server.cpp
    state.cpp state_file.cpp store.cpp
  USES mrc_format mrc_transport Threads::Threads)
target_link_libraries(mrc_control PRIVATE PkgConfig::isal)

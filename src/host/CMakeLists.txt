mrc_layer(host
  SOURCES
    carrier_watch.cpp connect.cpp datapath.cpp device.cpp driver.cpp frame_link.cpp
    intake.cpp local_plane.cpp offer.cpp progress.cpp
    receive_batch.cpp send_batch.cpp socket_address.cpp survey.cpp udp_link.cpp udp_port.cpp udp_receiver.cpp udp_sender.cpp
    udp_socket.cpp
  USES mrc_transport PkgConfig::mnl PkgConfig::sodium Threads::Threads)
add_subdirectory(frames)
add_subdirectory(rendezvous)

# libmrc.so: this layer and those below it, exporting only what include/ declares.
add_library(mrc_shared SHARED $<TARGET_OBJECTS:mrc_host>)
target_link_libraries(mrc_shared PRIVATE mrc_host)
target_include_directories(mrc_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(mrc_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(mrc_shared PROPERTIES
  OUTPUT_NAME mrc VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS mrc_shared LIBRARY)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)

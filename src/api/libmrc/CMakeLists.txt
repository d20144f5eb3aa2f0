# libmrc.so: these libraries and those below them, exporting only what exports.map lists.
set(libraries
  mrc_device_planes mrc_device_encryption mrc_device_rendezvous mrc_api_cpp mrc_api_collectives mrc_api_verbs mrc_api_ocp)

list(TRANSFORM libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(mrc_shared SHARED ${objects})
add_library(SoftMRC::mrc ALIAS mrc_shared)
target_compile_features(mrc_shared INTERFACE cxx_std_20)
target_link_libraries(mrc_shared PRIVATE ${libraries})
target_include_directories(mrc_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(mrc_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Its threads outlive a plug-in that is unloaded with a device open.
target_link_options(mrc_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(mrc_shared PROPERTIES
  OUTPUT_NAME mrc EXPORT_NAME mrc VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS mrc_shared EXPORT SoftMRC LIBRARY INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)

# What the commands share: arguments, exit statuses, results and progress.
mrc_library(USES base/core base/os base/text fabric/model fabric/mapper fabric/plan fabric/capture device/control
  device/planes device/encryption sim/scenario sim/results sim/mpi sim/simulator sim/report sim/study sim/paper
  tools/transfer tools/perf tools/lab tools/demo tools/ctl tools/watch tools/map tools/doctor
  LINKS CLI11::CLI11)
target_compile_definitions(mrc_tools_cli PRIVATE MRC_VERSION="${PROJECT_VERSION}")

file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
add_executable(mrc ${commands})
target_link_libraries(mrc PRIVATE mrc_tools_cli)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(mrc PRIVATE MRC_LIBRARIES_FROM_PROGRAMS="${libraries}"
  MRC_SYSTEM_IBVERBS="${MRC_SYSTEM_IBVERBS}")
install(TARGETS mrc RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})

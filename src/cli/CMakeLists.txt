# What the commands share: arguments, exit statuses, results and progress.
mrc_layer(cli
  SOURCES
    command_line.cpp
    device_flags.cpp
    interruption.cpp
    json.cpp
    listening.cpp
    options.cpp
    output.cpp
    plane_report.cpp
    progress_display.cpp
    table.cpp
  USES mrc_host)
target_link_libraries(mrc_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS MRC_VERSION="${PROJECT_VERSION}")

add_executable(mrc
  main.cpp
)
target_link_libraries(mrc PRIVATE mrc_cli)
install(TARGETS mrc RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})

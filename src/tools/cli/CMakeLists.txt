# What the commands share: arguments, exit statuses, results and progress.
mrc_layer(cli
  SOURCES
    collective_perf.cpp
    command_line.cpp
    demo_report.cpp
    demo_view.cpp
    device_flags.cpp
    fabric_perf.cpp
    interruption.cpp
    listening.cpp
    options.cpp
    output.cpp
    plane_report.cpp
    progress_display.cpp
    reference.cpp
    sim_progress.cpp
    transfer.cpp
    transfer_report.cpp
  USES mrc_admin mrc_format mrc_host mrc_lab mrc_perf mrc_stream)
target_link_libraries(mrc_cli PRIVATE CLI11::CLI11)
set_source_files_properties(command_line.cpp reference.cpp PROPERTIES COMPILE_DEFINITIONS MRC_VERSION="${PROJECT_VERSION}")

add_executable(mrc
  compare_command.cpp
  ctl_commands.cpp
  ctl_path_commands.cpp
  ctl_profile_commands.cpp
  decode_command.cpp
  demo_command.cpp
  doctor_command.cpp
  lab_commands.cpp
  lab_report.cpp
  main.cpp
  map_command.cpp
  metrics_command.cpp
  own_verbs_library.cpp
  paper_command.cpp
  recv_command.cpp
  reference_commands.cpp
  report_command.cpp
  run_command.cpp
  send_command.cpp
  perf_command.cpp
  perf_report.cpp
  plan_commands.cpp
  sim_command.cpp
  sweep_command.cpp
  target_flags.cpp
  top_command.cpp
)
target_link_libraries(mrc PRIVATE
  mrc_agents mrc_capture mrc_cli mrc_doctor mrc_lab mrc_paper mrc_perf mrc_plan mrc_report mrc_sim mrc_study)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(mrc PRIVATE MRC_LIBRARIES_FROM_PROGRAMS="${libraries}"
  MRC_SYSTEM_IBVERBS="${MRC_SYSTEM_IBVERBS}")
install(TARGETS mrc RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})

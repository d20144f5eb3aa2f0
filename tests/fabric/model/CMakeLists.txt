mrc_test(fabric SOURCES port_test.cpp scenario_test.cpp switch_test.cpp topology_test.cpp USES mrc_fabric_model)
target_compile_definitions(fabric_test PRIVATE MRC_SCENARIOS="${PROJECT_SOURCE_DIR}/scenarios")

# Built and booted by linux/run.sh alone.
add_executable(linux_guest EXCLUDE_FROM_ALL linux/guest.cpp linux/linux_switch.cpp)
target_include_directories(linux_guest PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(linux_guest PRIVATE mrc_fabric_plan)

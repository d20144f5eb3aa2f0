# `make soak` builds and runs it.
add_executable(soak_node EXCLUDE_FROM_ALL node.cpp)
target_link_libraries(soak_node PRIVATE mrc_tools_transfer fmt::fmt)

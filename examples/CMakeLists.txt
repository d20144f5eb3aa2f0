add_executable(write_example write.cpp)
target_link_libraries(write_example PRIVATE mrc_shared Threads::Threads)

mrc_layer(base
  SOURCES check.cpp named_descriptor.cpp setting.cpp setting_changes.cpp suggest.cpp text_file.cpp toml_limits.cpp
    units.cpp unix_socket.cpp
  USES fmt::fmt)
target_link_libraries(mrc_base PRIVATE tomlplusplus::tomlplusplus)

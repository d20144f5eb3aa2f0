# Text in and out: TOML, JSON, CSV, tables, and files that appear whole.
mrc_library(USES base/core base/os
  LINKS nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

#pragma once

// A [[traffic]] or [[fault]] table with `enabled = false` keeps its position in the file, and does not run.

#include <string_view>
#include <vector>

#include "base/text/setting.hpp"

namespace mrc {

inline bool is_enabled(const Setting& table) {
  const auto enabled = table.find("enabled");
  return !enabled || enabled->boolean();
}

inline std::vector<Setting> enabled_tables(const Setting& top, std::string_view key) {
  std::vector<Setting> tables = top.all(key);
  std::erase_if(tables, [](const Setting& table) { return !is_enabled(table); });
  return tables;
}

}  // namespace mrc

#pragma once

// The inside of a Setting, which keeps toml++ out of every other library.

#include <toml++/toml.h>

#include "base/text/setting.hpp"

namespace mrc {

// A node that a change made has that change's origin as the path of its source. Others have no path.
struct Setting::Place {
  struct Document {
    std::string file_name;
    toml::table top;
  };

  std::shared_ptr<Document> document;
  toml::node* node;
  std::string name;  // the dotted key; empty for the top table

  Setting child(toml::node& inner, std::string_view key) const;
  toml::table& table() const;
  std::string quantity() const;

  [[noreturn]] void fail_at(const toml::source_region& source, std::string_view cause) const;
  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void expected(std::string_view what) const;
};

}  // namespace mrc

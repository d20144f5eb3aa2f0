#pragma once

// Reads TOML files. Everything here throws BadInput with the file, the line, the key and the cause.
//
//   const Setting fabric = Setting::read_file(path).get("fabric");
//   fabric.allow_only({"nics", "link_rate"});
//   const auto nics = fabric.get("nics").integer<uint32_t>(1, 1024);
//   if (const auto rate = fabric.find("link_rate")) link_rate = rate->rate();

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "softmrc/error.hpp"

namespace mrc {

// A table, a list or a value. It keeps its document alive.
class Setting {
 public:
  using Words = std::initializer_list<std::string_view>;

  // The top table.
  static Setting read_file(const std::string& path);
  static Setting parse(std::string_view text, const std::string& file_name);

  // Of a table.
  void allow_only(Words keys) const;
  std::optional<Setting> find(std::string_view key) const;
  Setting get(std::string_view key) const;
  // The elements of a list or of [[key]] tables. A lone value is a list of one, and a missing key of none.
  std::vector<Setting> all(std::string_view key) const;

  // Of a value.
  bool is_text() const;
  std::string text() const;
  bool boolean() const;
  double number() const;
  template <class T>
  T integer(T min, T max) const {
    return static_cast<T>(whole_number(static_cast<int64_t>(min), static_cast<int64_t>(max)));
  }
  size_t choice(Words words) const;  // the position in `words`
  uint64_t size() const;
  Duration duration() const;
  double rate() const;
  double share() const;

  // Returns work(), adding this place to any BadInput that it throws.
  template <class Work>
  auto blame(Work work) const {
    try {
      return work();
    } catch (const BadInput& error) {
      fail(error.what());
    }
  }
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  struct Place;
  explicit Setting(std::shared_ptr<const Place> place) : place_(std::move(place)) {}
  int64_t whole_number(int64_t min, int64_t max) const;

  std::shared_ptr<const Place> place_;
};

}  // namespace mrc

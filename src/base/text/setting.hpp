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
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.hpp"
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
  bool is_table() const;
  void allow_only(Words keys) const { allow_only(std::span{keys.begin(), keys.size()}); }
  void allow_only(std::span<const std::string_view> keys) const;
  std::optional<Setting> find(std::string_view key) const;
  Setting get(std::string_view key) const;
  // The elements of a list or of [[key]] tables. A lone value is a list of one, and a missing key of none.
  std::vector<Setting> all(std::string_view key) const;

  // Of a value.
  bool is_text() const;
  std::string text() const;
  std::string path() const;  // of a file, which a document names from its own folder
  bool boolean() const;
  double number() const;
  template <class T>
  T integer(T min, T max) const {
    return static_cast<T>(whole_number(static_cast<int64_t>(min), static_cast<int64_t>(max)));
  }
  size_t choice(Words words) const { return choice(std::span{words.begin(), words.size()}); }
  size_t choice(std::span<const std::string_view> words) const;  // the position in `words`
  uint64_t size() const;
  Duration duration() const;
  double rate() const;
  double share() const;

  // Returns work(), adding this place to any BadInput that it throws.
  template <class Work>
  auto blame(Work work) const {  // NOLINT(*-value-param)
    try {
      return work();
    } catch (const BadInput& error) {
      fail(error.what());
    }
  }
  [[noreturn]] void fail(std::string_view cause) const;

  // Changes to a table. Messages about what they make name `origin` in place of a file and a line.
  // Settings within what they replace or remove must not be used again.
  void set(std::string_view key, std::string_view value, const std::string& origin);  // text needs no quotes
  void set_text(std::string_view key, std::string_view text, const std::string& origin);
  bool remove(std::string_view key);
  Setting find_or_add_table(std::string_view key, const std::string& origin);
  Setting append_table(std::string_view key, const std::string& origin);  // one more [[key]]

  // The whole document as it now stands, in its own order and without its comments.
  std::string to_toml() const;

 private:
  struct Place;
  explicit Setting(std::shared_ptr<const Place> place) : place_(std::move(place)) {}
  int64_t whole_number(int64_t min, int64_t max) const;

  std::shared_ptr<const Place> place_;
};

}  // namespace mrc

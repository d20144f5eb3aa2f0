#pragma once

// A JSON value. nlohmann/json is slow to compile, so only json.cpp sees it.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mrc {

class Json {
 public:
  Json();  // null
  Json(bool value);
  Json(int64_t value);
  Json(uint64_t value);
  Json(double value);  // infinities and NaN become null
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view{value}) {}
  Json(const char* value) : Json(std::string_view{value}) {}
  Json(const std::vector<Json>& items);
  template <std::signed_integral T>
  Json(T value) : Json(static_cast<int64_t>(value)) {}
  template <std::unsigned_integral T>
  Json(T value) : Json(static_cast<uint64_t>(value)) {}

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members);
  static Json object_of(std::span<const std::pair<std::string_view, Json>> members);

  // This object with the members of `other` added.
  Json with(const Json& other) const;

  // One line, keys in the order given. Bytes that are not UTF-8 are replaced.
  std::string text() const;

  // Throws BadInput with the line and the cause.
  static Json parse(std::string_view text);

  // What is absent, or of another type, is null or empty.
  Json operator[](std::string_view key) const;
  std::vector<Json> items() const;
  std::vector<std::pair<std::string, Json>> members() const;
  std::optional<bool> as_boolean() const;
  std::optional<double> as_number() const;
  std::optional<std::string> as_string() const;
  bool is_null() const;

 private:
  struct Value;
  explicit Json(Value value);
  std::shared_ptr<const Value> value_;
};

}  // namespace mrc

#pragma once

// A JSON value to be written. nlohmann/json is slow to compile, so only json.cpp sees it.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mrc::cli {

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

 private:
  struct Value;
  explicit Json(Value value);
  std::shared_ptr<const Value> value_;
};

}  // namespace mrc::cli

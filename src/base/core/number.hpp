#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace mrc {

// The number that the whole of `text` spells, if it fits the type. An integer may be given a base.
template <class Number, class... Base>
std::optional<Number> to_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace mrc

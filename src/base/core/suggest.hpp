#pragma once

// Parts of messages about words that a user typed.

#include <span>
#include <string>
#include <string_view>

namespace mrc {

// "did you mean 'planes'?" if one of `known` is a likely spelling of `word`, or else "expected a, b or c".
std::string suggest(std::string_view word, std::span<const std::string_view> known);

// In single quotes, shortened, and with control characters escaped.
std::string in_quotes(std::string_view text);

}  // namespace mrc

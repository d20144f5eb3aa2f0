#include "sim/scenario/htsim_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <system_error>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "base/text/text_file.hpp"
#include "softmrc/error.hpp"

namespace mrc::scenario::htsim {
namespace {

constexpr size_t kMostWordsInALine = 1000;
constexpr size_t kMostWarnings = 5;
constexpr auto kOtherUnits = std::to_array<std::string_view>({"ps", "us", "ms", "Mbps", "Tbps"});
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

size_t blank_at(std::string_view text) {
  if (text[0] == ' ' || text[0] == '\t' || text[0] == '\f' || text[0] == '\v') return 1;
  return text.starts_with(kNoBreakSpace) ? kNoBreakSpace.size() : 0;
}

size_t word_at(std::string_view text) {
  if (text.starts_with("->")) return 2;
  size_t size = 1;
  for (; size < text.size(); ++size) {
    if (text[size] >= '0' && text[size] <= 'z') continue;
    const std::string_view rest = text.substr(size);
    if (blank_at(rest) > 0 || ends_line(rest[0]) || rest[0] == '#' || rest.starts_with("->")) break;
  }
  return size;
}

bool same_letter(char a, char b) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return lower(a) == lower(b);
}

// htsim reads 2MB and 2e6 as 2.
std::string advice_on_number(std::string_view name, std::string_view word) {
  double value = 0;
  if (std::from_chars(word.begin(), word.end(), value).ptr == word.end() && value >= 0 && value < 1e18)
    return fmt::format("write {:.0f}", value);
  try {
    if (name == "size") return fmt::format("write the bytes, {}", parse_size(word));
  } catch (const BadInput&) {
    return "write the bytes in digits alone";
  }
  return "write digits alone";
}

}  // namespace

void fail_at(std::string_view file_name, uint32_t line, std::string_view cause) {
  throw BadInput(fmt::format("{}{}: {}", file_name, line > 0 ? fmt::format(":{}", line) : "", cause));
}

std::optional<size_t> position_of(std::string_view word, std::span<const std::string_view> known) {
  for (size_t at = 0; at < known.size(); ++at) {
    if (std::equal(word.begin(), word.end(), known[at].begin(), known[at].end(), same_letter)) return at;
  }
  return std::nullopt;
}

Text::Text(std::string_view text, std::string_view file_name, std::vector<std::string>& warnings)
    : rest_(without_byte_order_mark(text)), file_name_(file_name), warnings_(warnings) {}

bool Text::next_line() {
  words_.clear();
  taken_ = 0;
  while (words_.empty() && !rest_.empty()) split_line();
  return !words_.empty();
}

void Text::split_line() {
  ++line_;
  std::string_view rest = rest_;
  while (!rest.empty() && !ends_line(rest[0])) {
    if (const size_t blank = blank_at(rest); blank > 0) {
      rest.remove_prefix(blank);
    } else if (rest[0] == '#') {
      rest.remove_prefix(std::find_if(rest.begin(), rest.end(), ends_line) - rest.begin());
    } else {
      if (words_.size() == kMostWordsInALine)
        fail(fmt::format("the line is too long, with over {} words; put each record on its own",
                         words_.size()));
      rest.remove_prefix(words_.emplace_back(rest.data(), word_at(rest)).size());
    }
  }
  rest_ = rest.substr(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
}

bool Text::has(std::string_view wanted) const {
  return std::find(words_.begin(), words_.end(), wanted) != words_.end();
}

std::string_view Text::value_of(std::string_view name) {
  if (peek().empty()) fail(fmt::format("the line ends where the {} should be", name));
  return word();
}

size_t Text::choice(std::string_view name, std::span<const std::string_view> known) {
  const std::string_view given = value_of(name);
  const auto position = position_of(given, known);
  if (!position) fail(fmt::format("unknown {} {}; {}", name, in_quotes(given), suggest(given, known)));
  return *position;
}

uint64_t Text::whole(std::string_view name, uint64_t least, uint64_t most) {
  const std::string_view given = value_of(name);
  const std::string_view digits =
      given.substr(given.size() > 1 && (given[0] == '-' || given[0] == '+') ? 1 : 0);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (end != digits.end())
    fail(fmt::format("{} {} is not a plain whole number; {}", name, in_quotes(given),
                     advice_on_number(name, given)));
  if (error != std::errc{} || given[0] == '-' || value < least || value > most)
    fail(fmt::format("{} {} is out of range; write {} to {}", name, in_quotes(given), least, most));
  return value;
}

double Text::number(std::string_view name) {
  const std::string_view given = value_of(name);
  double value = 0;
  const auto [end, error] = std::from_chars(given.begin() + (given[0] == '+' ? 1 : 0), given.end(), value);
  if (end != given.end() || error != std::errc{} || !std::isfinite(value) || value < 0) {
    fail(fmt::format("{} {} is not a number from 0 up; write one such as 100 or 12.5, without a unit", name,
                     in_quotes(given)));
  }
  return value;
}

void Text::warn(uint32_t line, std::string_view cause) {
  if (warnings_.size() < kMostWarnings)
    warnings_.push_back(fmt::format("{}:{}: {}", file_name_, line, cause));
}

void Text::skip_unknown_line(std::span<const std::string_view> known) {
  if (warnings_.size() < kMostWarnings)
    warn(line_,
         fmt::format("skipped the line, since {} is unknown; {}", in_quotes(peek()), suggest(peek(), known)));
}

void Text::skip_rest_of_line() {
  // As in "1 000" and "1 us", which would otherwise be read as 1.
  const std::string_view next = peek();
  if (next.size() == 3 && next.find_first_not_of("0123456789") == std::string_view::npos)
    fail(fmt::format("the number goes on with {}; write it without spaces", in_quotes(next)));
  if (position_of(next, kOtherUnits))
    fail(fmt::format("the key fixes the unit, which is not {}; convert the number", in_quotes(next)));
  if (!peek().empty())
    warn(line_, fmt::format("skipped the line from {} on; start a comment with #", in_quotes(peek())));
}

}  // namespace mrc::scenario::htsim

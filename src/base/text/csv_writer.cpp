#include "base/text/csv_writer.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

namespace mrc {

CsvWriter& CsvWriter::word(std::string_view word) {
  buffer_.append(word).push_back(',');
  return *this;
}

CsvWriter& CsvWriter::words(std::initializer_list<std::string_view> words) {
  for (const std::string_view each : words) word(each);
  return *this;
}

CsvWriter& CsvWriter::text(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula = first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos;
  // Some spreadsheets split at semicolons and tabs too.
  if (!formula && text.find_first_of(",;\"\t\r\n") == text.npos) return word(text);
  buffer_ += formula ? "\"'" : "\"";
  for (const char letter : text) buffer_.append(letter == '"' ? 2 : 1, letter);
  return word("\"");
}

CsvWriter& CsvWriter::count(uint64_t count, std::string_view prefix) {
  std::array<char, 20> digits;
  buffer_ += prefix;
  return word({digits.data(), std::to_chars(digits.begin(), digits.end(), count).ptr});
}

CsvWriter& CsvWriter::number(double value, unsigned places) {
  if (!std::isfinite(value)) return empty();
  constexpr std::array kScales{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
  constexpr double kMostExact = 0x1p53;
  const double units = std::rint(std::abs(value) * kScales.at(places));
  if (units >= kMostExact) return word(fmt::format("{}", value));

  // As integers, which is several times quicker.
  const auto scale = static_cast<uint64_t>(kScales.at(places));
  count(static_cast<uint64_t>(units) / scale, value < 0 && units > 0 ? "-" : "");
  uint64_t rest = static_cast<uint64_t>(units) % scale;
  if (rest == 0) return *this;
  buffer_.back() = '.';
  for (uint64_t place = scale / 10; rest > 0; rest %= place, place /= 10)
    buffer_ += static_cast<char>('0' + rest / place);
  return empty();
}

void CsvWriter::end_row() {
  constexpr size_t kFlushBytes = size_t{256} << 10;
  buffer_.back() = '\n';
  if (buffer_.size() >= kFlushBytes) flush();
}

void CsvWriter::flush() {
  sink_(buffer_);
  buffer_.clear();
}

}  // namespace mrc

#include "format/csv_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>

#include "base/suggest.hpp"
#include "softmrc/error.hpp"

namespace mrc {
namespace {

constexpr size_t kLongestRecord = size_t{1} << 20;

}  // namespace

CsvReader::CsvReader(const std::filesystem::path& path) : path_(path.string()), line_(kLongestRecord) {
  std::error_code error;
  std::ignore = std::filesystem::file_size(path, error);  // fails for all but a regular file
  if (!error) file_.open(path, std::ios::binary);
  if (!file_.is_open()) {
    throw BadInput(fmt::format("cannot read '{}': {}", path_,
                               error ? error.message() : std::generic_category().message(errno)));
  }
  if (!read_record()) fail("it is empty");
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (record_.starts_with(kByteOrderMark)) record_.erase(0, kByteOrderMark.size());
  if (record_.find(',') == record_.npos && record_.find(';') != record_.npos) separator_ = ';';
  split_record();
  header_.assign(cells_.begin(), cells_.end());
}

std::optional<size_t> CsvReader::find_column(std::string_view name) const {
  const auto found = std::find(header_.begin(), header_.end(), name);
  return found == header_.end() ? std::nullopt : std::optional<size_t>{found - header_.begin()};
}

size_t CsvReader::column(std::string_view name) const {
  if (const auto found = find_column(name)) return *found;
  fail(fmt::format("there is no column '{}'", name));
}

bool CsvReader::next_row() {
  do {
    if (!read_record()) return false;
  } while (record_.find_first_not_of(separator_) == record_.npos);
  split_record();
  if (cells_.size() != header_.size())
    fail(fmt::format("the header has {} cells and this row {}", header_.size(), cells_.size()));
  return true;
}

double CsvReader::number(size_t column) const {
  std::string_view cell = cells_[column];
  std::string with_point;
  if (separator_ == ';') {
    with_point = cell;
    std::replace(with_point.begin(), with_point.end(), ',', '.');
    cell = with_point;
  }
  // Most cells are counts, which are much quicker to read as such.
  uint64_t count = 0;
  const std::from_chars_result whole = std::from_chars(cell.begin(), cell.end(), count);
  if (whole.ec == std::errc{} && whole.ptr == cell.end()) return static_cast<double>(count);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc{} || end != cell.end() || !std::isfinite(value))
    fail(fmt::format("{} is {}, which is not a number", header_[column], in_quotes(cells_[column])));
  return value;
}

void CsvReader::fail(std::string_view cause) const {
  throw BadInput(fmt::format("{}:{}: {}", path_, std::max<size_t>(line_number_, 1), cause));
}

// A record goes on past the end of a line while a quote is open.
bool CsvReader::read_record() {
  record_.clear();
  if (!append_line()) return false;
  bool open = false;
  for (size_t from = 0;;) {
    for (size_t at = record_.find('"', from); at != record_.npos; at = record_.find('"', at + 1))
      open = !open;
    if (!open) return true;
    record_ += '\n';
    from = record_.size();
    if (from > kLongestRecord || !append_line()) fail("a quote is never closed");
  }
}

bool CsvReader::append_line() {
  file_.getline(line_.data(), static_cast<std::streamsize>(line_.size()));
  if (file_.gcount() == 0 && file_.eof()) return false;
  ++line_number_;
  if (file_.fail()) fail("the line is too long, or cannot be read");
  std::string_view line{line_.data(), static_cast<size_t>(file_.gcount()) - (file_.eof() ? 0 : 1)};
  if (line.ends_with('\r')) line.remove_suffix(1);
  record_ += line;
  return true;
}

// Removes the quotes in place.
void CsvReader::split_record() {
  cells_.clear();
  char* start = record_.data();
  char* end = start;
  bool quoted = false;
  char previous = 0;
  for (const char letter : record_) {
    if (letter == '"') {
      if (!quoted && previous == '"') *end++ = '"';
      quoted = !quoted;
    } else if (letter == separator_ && !quoted) {
      cells_.emplace_back(start, end);
      start = end;
    } else {
      *end++ = letter;
    }
    previous = letter;
  }
  cells_.emplace_back(start, end);
}

}  // namespace mrc

#include "base/text/csv_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/core/suggest.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/text/text_file.hpp"
#include "base/text/whole_file.hpp"

namespace mrc {
namespace {

constexpr size_t kLongestRecord = size_t{1} << 20;

std::string_view without_blanks(std::string_view cell) {
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  return cell;
}

bool heads_column(std::string_view heading, std::string_view name) {
  const auto plain = [](unsigned char letter) { return letter == ' ' ? '_' : std::tolower(letter); };
  return std::equal(heading.begin(), heading.end(), name.begin(), name.end(),
                    [&](char one, char other) { return plain(one) == plain(other); });
}

}  // namespace

CsvReader::CsvReader(const std::filesystem::path& path) : path_(path.string()), line_(kLongestRecord) {
  require_regular_file(path);
  file_.open(path, std::ios::binary);
  if (!file_.is_open()) throw BadInput(system_failure(fmt::format("cannot read '{}'", path_)).what());
  look_at_start();
  if (!read_record()) fail("it is empty");
  record_ = std::string{without_byte_order_mark(record_)};
  if (const size_t first = std::string_view(",;\t").find_first_of(record_); first != record_.npos)
    separator_ = ",;\t"[first];
  if (record_ == std::string{"sep="} + separator_ && !read_record())
    fail("it has no header");  // Excel's hint
  split_record();
  header_.assign(cells_.begin(), cells_.end());
}

std::optional<size_t> CsvReader::find_column(std::string_view name) const {
  const auto found = std::find_if(header_.begin(), header_.end(),
                                  [&](const std::string& heading) { return heads_column(heading, name); });
  return found == header_.end() ? std::nullopt : std::optional<size_t>{found - header_.begin()};
}

size_t CsvReader::column(std::string_view name) const {
  if (const auto found = find_column(name)) return *found;
  fail(fmt::format("there is no column '{}' in the first line, which must be the header", name));
}

bool CsvReader::next_row() {
  do {
    if (!read_record()) return false;
    split_record();
  } while (std::all_of(cells_.begin(), cells_.end(), [](std::string_view cell) { return cell.empty(); }));
  if (cells_.size() != header_.size())
    fail(fmt::format("the header has {} cells and this row {}", header_.size(), cells_.size()));
  return true;
}

double CsvReader::number(size_t column) const {
  std::string_view cell = cells_[column];
  std::string with_point;
  if (separator_ == ';') {
    check_decimal_mark(column);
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

// The first line's end stands for all.
void CsvReader::look_at_start() {
  file_.read(line_.data(), static_cast<std::streamsize>(line_.size()));
  const std::string_view start{line_.data(), static_cast<size_t>(file_.gcount())};
  require_plain_text(start, path_);
  const size_t end = start.find_first_of("\r\n");
  if (end != start.npos && start[end] == '\r' && !start.substr(end).starts_with("\r\n")) line_end_ = '\r';
  file_.clear();
  file_.seekg(0);
}

// Beside decimal commas, 4.234 may well be four thousand.
void CsvReader::check_decimal_mark(size_t column) const {
  const std::string_view cell = cells_[column];
  has_points_ = has_points_ || cell.find('.') != cell.npos;
  has_commas_ = has_commas_ || cell.find(',') != cell.npos;
  if (has_points_ && has_commas_) {
    fail(
        fmt::format("{} is {}, and the numbers have both points and commas; save them without thousands "
                    "separators",
                    header_[column], in_quotes(cell)));
  }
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
  file_.getline(line_.data(), static_cast<std::streamsize>(line_.size()), line_end_);
  if (file_.gcount() == 0 && file_.eof()) return false;
  ++line_number_;
  if (file_.bad()) fail("the line cannot be read");
  if (file_.fail()) fail("the line is too long; the limit is 1 MiB");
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
      cells_.push_back(without_blanks({start, end}));
      start = end;
    } else {
      *end++ = letter;
    }
    previous = letter;
  }
  cells_.push_back(without_blanks({start, end}));
}

}  // namespace mrc

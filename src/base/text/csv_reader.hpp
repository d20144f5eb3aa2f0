#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mrc {

// Streams a CSV file that has a header, also as spreadsheets save it: with a byte-order mark, CRLF or CR,
// quotes, tabs, or semicolons and decimal commas. Blanks around a cell do not count, and "From Port" heads
// the column from_port. Everything throws BadInput with the file, the line and the cause.
class CsvReader {
 public:
  explicit CsvReader(const std::filesystem::path& path);

  std::optional<size_t> find_column(std::string_view name) const;
  size_t column(std::string_view name) const;

  bool next_row();
  std::string_view text(size_t column) const { return cells_[column]; }  // until the next row
  double number(size_t column) const;                                    // finite

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  void look_at_start();
  void check_decimal_mark(size_t column) const;
  bool read_record();
  bool append_line();
  void split_record();

  std::string path_;
  std::ifstream file_;
  std::vector<char> line_;
  size_t line_number_ = 0;
  char line_end_ = '\n';
  char separator_ = ',';
  mutable bool has_points_ = false;  // in the numbers read so far
  mutable bool has_commas_ = false;
  std::vector<std::string> header_;
  std::string record_;
  std::vector<std::string_view> cells_;  // of record_
};

}  // namespace mrc

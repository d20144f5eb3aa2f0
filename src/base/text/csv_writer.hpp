#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

namespace mrc {

// Streams RFC 4180 rows, with Unix line ends.
//
//   csv.words({"name", "bytes"}).end_row();
//   csv.text(name).count(bytes).end_row();
//   csv.flush();
class CsvWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit CsvWriter(Sink sink) : sink_(std::move(sink)) {}

  // Our own words, which need no quotes.
  CsvWriter& word(std::string_view word);
  CsvWriter& words(std::initializer_list<std::string_view> words);
  // Anybody's. An apostrophe goes before what a spreadsheet would take for a formula.
  CsvWriter& text(std::string_view text);
  CsvWriter& count(uint64_t count, std::string_view prefix = {});
  // Rounded to at most this many places, up to nine. What is not finite stays empty.
  CsvWriter& number(double value, unsigned places = 6);
  CsvWriter& empty() { return word({}); }

  void end_row();
  void flush();

 private:
  Sink sink_;
  std::string buffer_;  // each cell with a comma after it
};

}  // namespace mrc

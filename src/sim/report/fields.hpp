#pragma once

// Values from the files of a results folder, which somebody may have changed. All throw BadInput for one that
// no run could have written.

#include <cstdint>
#include <string>
#include <vector>

#include "base/text/csv_reader.hpp"
#include "base/text/json.hpp"
#include "sim/results/figures.hpp"

namespace mrc::report {

// A part of result.json that knows its own name.
class Fields {
 public:
  Fields(Json value, std::string file) : value_(std::move(value)), file_(std::move(file)) {}

  bool has(std::string_view key) const { return !value_[key].is_null(); }
  Fields operator[](std::string_view key) const;
  std::vector<Fields> items() const;

  double amount() const;
  uint64_t count() const { return static_cast<uint64_t>(amount()); }
  uint32_t count(uint32_t least, uint32_t most) const;
  bool boolean() const;
  std::string text() const;
  std::string as_written() const { return value_.text(); }  // a seed has more digits than a double
  results::Distribution distribution() const;

 private:
  Fields part(Json value, const std::string& step) const;
  [[noreturn]] void fail(std::string_view expected) const;

  Json value_;
  std::string file_;
  std::string name_;
};

double amount_in(const CsvReader& csv, size_t column);

}  // namespace mrc::report

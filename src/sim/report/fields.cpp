#include "sim/report/fields.hpp"

#include <fmt/core.h>

#include "base/core/suggest.hpp"
#include "softmrc/error.hpp"

namespace mrc::report {
namespace {

// Any such number fits a count.
bool is_amount(double value) { return value >= 0 && value <= 1e19; }

}  // namespace

Fields Fields::operator[](std::string_view key) const {
  return part(value_[key], (name_.empty() ? "" : ".") + std::string(key));
}

std::vector<Fields> Fields::items() const {
  if (value_.is_null()) fail("a list");
  std::vector<Fields> items;
  for (const Json& item : value_.items()) items.push_back(part(item, fmt::format("[{}]", items.size())));
  return items;
}

double Fields::amount() const {
  const std::optional<double> value = value_.as_number();
  if (!value || !is_amount(*value)) fail("a number from 0 to 1e19");
  return *value;
}

uint32_t Fields::count(uint32_t least, uint32_t most) const {
  if (count() < least || count() > most) fail(fmt::format("a number from {} to {}", least, most));
  return static_cast<uint32_t>(count());
}

bool Fields::boolean() const {
  if (const auto value = value_.as_boolean()) return *value;
  fail("true or false");
}

std::string Fields::text() const {
  if (auto value = value_.as_string()) return std::move(*value);
  fail("text");
}

results::Distribution Fields::distribution() const {
  const Fields& all = *this;
  return {all["min"].amount(), all["mean"].amount(), all["p50"].amount(), all["p99"].amount(),
          all["max"].amount()};
}

Fields Fields::part(Json value, const std::string& step) const {
  Fields inner{std::move(value), file_};
  inner.name_ = name_ + step;
  return inner;
}

void Fields::fail(std::string_view expected) const {
  throw BadInput(fmt::format("{}: '{}' {} {}", file_, name_,
                             value_.is_null() ? "is missing; it should be" : "is not", expected));
}

double amount_in(const CsvReader& csv, size_t column) {
  const double value = csv.number(column);
  if (!is_amount(value)) csv.fail(in_quotes(csv.text(column)) + " is not a number from 0 to 1e19");
  return value;
}

}  // namespace mrc::report

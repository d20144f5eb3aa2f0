#include "base/text/toml_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string>

#include "softmrc/error.hpp"

namespace mrc {
namespace {

constexpr size_t kMostTomlValues = 4'000'000;
constexpr size_t kMostDottedKeys = 10'000;
constexpr size_t kMostTableNames = 100;
constexpr size_t kDeepestToml = 16;

class TomlCensus {
 public:
  TomlCensus(std::string_view text, std::string_view file_name) : text_(text), file_name_(file_name) {}

  void take() {
    for (; at_ < text_.size(); ++at_) {
      switch (text_[at_]) {
        case '#': at_ = std::min(text_.find('\n', at_), text_.size()) - 1; break;
        case '"':
        case '\'': skip_string(); break;
        case '.':
          if (++dots_ == kDeepestToml) refuse("a key", kDeepestToml, "parts");
          break;
        case '=': end_key(); break;
        case '[':
        case '{': open(); break;
        case ']':
        case '}': close(); break;
        case ',': next_element(); break;
        case '\n': end_line(); break;
        default: break;
      }
    }
  }

 private:
  // Stops on its last quote.
  void skip_string() {
    const char quote = text_[at_];
    const std::string_view triple = quote == '"' ? R"(""")" : "'''";
    const std::string_view end = text_.substr(at_).starts_with(triple) ? triple : triple.substr(2);
    for (at_ += end.size(); at_ < text_.size() && !text_.substr(at_).starts_with(end); ++at_) {
      if (text_[at_] == '\n' && end != triple) return;
      if (text_[at_] == '\\' && quote == '"') ++at_;
    }
    while (end == triple && at_ + 1 < text_.size() && text_[at_ + 1] == quote) ++at_;
  }

  void end_key() {
    if (dots_ > 0 && ++dotted_keys_ > kMostDottedKeys) refuse("a file", kMostDottedKeys, "dotted keys");
    dots_ = 0;
    in_value_ = true;
    add_value();
  }

  void open() {
    if (brackets_.size() == kDeepestToml) refuse("a value", kDeepestToml, "levels of nesting");
    if (brackets_.empty()) outermost_ = at_;
    brackets_ += text_[at_];
    if (in_value_) next_element();
  }

  void close() {
    if (brackets_.empty()) return;
    brackets_.pop_back();
    if (in_value_ || !brackets_.empty()) return;
    table_names_.insert(text_.substr(outermost_, at_ - outermost_));
    if (table_names_.size() > kMostTableNames) refuse("a file", kMostTableNames, "different table names");
    end_key();
  }

  void next_element() {
    dots_ = 0;
    if (brackets_.ends_with('[')) add_value();
  }

  void end_line() {
    dots_ = 0;
    in_value_ = in_value_ && !brackets_.empty();
  }

  void add_value() {
    if (++values_ > kMostTomlValues) refuse("a file", kMostTomlValues, "values");
  }

  [[noreturn]] void refuse(std::string_view whole, size_t limit, std::string_view parts) const {
    const auto line = std::count(text_.begin(), text_.begin() + at_, '\n') + 1;
    throw BadInput(fmt::format("{}:{}: {} can have at most {} {}", file_name_, line, whole, limit, parts));
  }

  std::string_view text_;
  std::string_view file_name_;
  size_t at_ = 0;
  std::string brackets_;  // that are open
  size_t outermost_ = 0;  // where the first of them is
  bool in_value_ = false;
  size_t dots_ = 0;  // of the present key or value
  size_t dotted_keys_ = 0;
  size_t values_ = 0;
  std::set<std::string_view> table_names_;
};

}  // namespace

void check_toml_limits(std::string_view text, std::string_view file_name) {
  TomlCensus{text, file_name}.take();
}

}  // namespace mrc

#pragma once

// The lines, words and numbers of htsim's files.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mrc::scenario::htsim {

[[noreturn]] void fail_at(std::string_view file_name, uint32_t line, std::string_view cause);

// The position of a word in a list, whatever its case.
std::optional<size_t> position_of(std::string_view word, std::span<const std::string_view> known);

// Skips white space, comments and empty lines. An arrow is a word of its own, with or without spaces.
class Text {
 public:
  Text(std::string_view text, std::string_view file_name, std::vector<std::string>& warnings);

  // Moves on to the next line that has words, if there is one.
  bool next_line();
  uint32_t line() const { return line_; }

  // These take from the present line. A word is empty at its end, and `name` is for messages.
  std::string_view peek() const { return taken_ < words_.size() ? words_[taken_] : std::string_view{}; }
  std::string_view word() { return taken_ < words_.size() ? words_[taken_++] : std::string_view{}; }
  bool has(std::string_view wanted) const;
  size_t choice(std::string_view name, std::span<const std::string_view> known);
  uint64_t whole(std::string_view name, uint64_t least, uint64_t most);
  double number(std::string_view name);  // finite, and not negative

  [[noreturn]] void fail(std::string_view cause) const { fail_at(file_name_, line_, cause); }
  [[noreturn]] void fail(uint32_t line, std::string_view cause) const { fail_at(file_name_, line, cause); }
  // Only the first few are kept.
  void warn(uint32_t line, std::string_view cause);
  // For what htsim passes over in silence.
  void skip_unknown_line(std::span<const std::string_view> known);
  void skip_rest_of_line();

 private:
  void split_line();
  std::string_view value_of(std::string_view name);

  std::string_view rest_;
  std::string_view file_name_;
  std::vector<std::string>& warnings_;
  std::vector<std::string_view> words_;
  size_t taken_ = 0;
  uint32_t line_ = 0;
};

}  // namespace mrc::scenario::htsim

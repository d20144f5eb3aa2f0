#pragma once

// How commands declare their arguments. CLI11 is slow to compile, so only command_line.cpp sees it.

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.hpp"
#include "base/text/arguments.hpp"

namespace mrc::cli {

// Targets keep their value unless the argument is given. A parser that throws BadInput gets the
// argument's name put in front of its message.
class Options {
 public:
  using Parser = std::function<void(const std::string&)>;

  struct Declaration {
    std::string name;   // "--to", or "FILE" for a positional argument
    std::string value;  // its placeholder in the help; empty for a flag
    std::string help;
    Parser parse;
    std::string section;
    bool required = false;
    bool repeatable = false;  // `parse` sees each value in turn
  };

  // The result is valid until the next declaration.
  Declaration& add(std::string name, std::string value, std::string help, Parser parse);

  void positional(std::string name, std::string help, std::string& target);
  void flag(std::string name, std::string help, bool& target, bool value_if_given = true);
  Declaration& text(std::string name, std::string value, std::string help, std::string& target);
  // The same, but refuses an empty name, which is likely a shell variable that was never set.
  Declaration& path(std::string name, std::string value, std::string help, std::string& target);
  void list(std::string name, std::string value, std::string help, std::vector<std::string>& target);
  void size(std::string name, std::string help, uint64_t& target);
  void duration(std::string name, std::string help, Duration& target);

  template <std::unsigned_integral T>
  void number(const std::string& name, const std::string& help, T& target, uint64_t least, uint64_t most) {
    add(name, "N", help, [&target, least, most](const std::string& text) {
      target = static_cast<T>(parse_whole_number(text, least, most));
    });
  }

  // Takes every word after "--" exactly as it stands.
  void program(std::vector<std::string>& target) { program_ = &target; }

  // Puts the declarations that follow under this heading in the help.
  void section(std::string heading) { section_ = std::move(heading); }
  // Closes the help: examples, environment variables.
  void footer(std::string text) { footer_ = std::move(text); }

  const std::vector<Declaration>& declarations() const { return declarations_; }
  const std::string& footer() const { return footer_; }
  std::vector<std::string>* program() const { return program_; }

 private:
  std::vector<Declaration> declarations_;
  std::string section_ = "Options";
  std::string footer_;
  std::vector<std::string>* program_ = nullptr;
};

}  // namespace mrc::cli

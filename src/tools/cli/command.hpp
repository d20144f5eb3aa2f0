#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "tools/cli/options.hpp"
#include "tools/cli/output.hpp"

namespace mrc::cli {

enum class Exit : uint8_t { done = 0, failed = 1, bad_input = 2 };

constexpr const char* kJsonHelp = "Print the result as JSON, for a failed run too";

// Prints a result that stands even if there is an `error`, which its JSON then names.
inline Exit conclude(const Output& output, std::string_view text, const Json& json, std::string_view error) {
  output.result(text, error.empty() ? json : Json::object({{"ok", false}, {"error", error}}).with(json));
  return error.empty() ? Exit::done : Exit::failed;
}

// One subcommand of `mrc`. It turns arguments into a call on a library, and prints the result.
class Command {
 public:
  virtual ~Command() = default;

  // Binds the arguments to members. --json and --help are added for every command.
  virtual void declare(Options& options) = 0;

  // BadInput becomes status 2 and any other exception status 1, each with its message.
  virtual Exit run(const Output& output) = 0;

  // True if standard output carries the user's data, so that results must go to standard error.
  virtual bool stdout_is_data() const { return false; }

  // True on all processes but the first of a command that mpirun divides. The first speaks for them.
  virtual bool is_follower() const { return false; }
};

// An entry without `make` opens a family, such as "lab", whose members follow it: "lab up". One with
// it may have members too.
struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
};

template <class Kind>
std::unique_ptr<Command> make_command() {
  return std::make_unique<Kind>();
}

// Parses the arguments, runs the command that they name and reports its failure, if any.
Exit run_command_line(const std::vector<CommandEntry>& commands, int argc, const char* const* argv);

}  // namespace mrc::cli

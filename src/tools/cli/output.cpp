#include "tools/cli/output.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/os/file_descriptor.hpp"

namespace mrc::cli {

bool put(std::FILE* file, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
}

Output::Output(std::string command, bool json, std::FILE* results)
    : command_(std::move(command)), json_(json), results_(results) {}

void Output::result(std::string_view text, const Json& object) const {
  const std::string chosen =
      json_ ? Json::object({{"ok", true}}).with(object).text() + '\n' : std::string(text);
  if (!put(results_, chosen) && results_ == stdout) throw system_failure("writing the result");
}

void Output::note(std::string_view message) const { put(stderr, line(message)); }

void Output::failure(std::string_view message) const {
  const Prepared prepared = prepare_failure(message);
  put(stderr, prepared.message);
  put(results_, prepared.result);
}

Output::Prepared Output::prepare_failure(std::string_view message) const {
  return {.message = line(message),
          .result = json_ ? Json::object({{"ok", false}, {"error", message}}).text() + '\n' : "",
          .result_descriptor = fileno(results_)};
}

std::string Output::line(std::string_view message) const {
  return fmt::format("{}: {}\n", command_, message);
}

}  // namespace mrc::cli

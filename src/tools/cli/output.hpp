#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "base/text/json.hpp"

namespace mrc::cli {

// Where a command's words go: results to standard output, everything else to standard error.
class Output {
 public:
  // `command` is "mrc send", and starts every message.
  Output(std::string command, bool json, std::FILE* results);

  bool json() const { return json_; }

  // Prints one or the other, as the user asked. The object gains "ok": true unless it has that key.
  void result(std::string_view text, const Json& object) const;

  // One line on standard error.
  void note(std::string_view message) const;

  // The same, for a library to call.
  auto notes() const {
    return [this](const std::string& message) { note(message); };
  }

  // The message, and under --json also {"ok": false, "error": message} as the result.
  void failure(std::string_view message) const;

  // What failure() would write and where, for a signal handler, which can format nothing.
  struct Prepared {
    std::string message;
    std::string result;
    int result_descriptor = -1;
  };
  Prepared prepare_failure(std::string_view message) const;

 private:
  std::string line(std::string_view message) const;

  std::string command_;
  bool json_;
  std::FILE* results_;
};

// Writes and flushes; false if it could not.
bool put(std::FILE* file, std::string_view text);

}  // namespace mrc::cli

// Runs seeds of the fault harness. It exits with 1 if any fails, and with 2 for bad arguments.

#include <fmt/format.h>  // with core.h alone, clang asks for a symbol that g++ has named otherwise
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <string_view>
#include <vector>

#include "fault_run.hpp"

namespace {

constexpr uint64_t kSeedsAReport = 50'000;

std::array<char, 100> last_words{};
size_t last_words_size = 0;

// Broken invariants and sanitizers abort, and the seed must not be lost with the process.
void on_crash(int signal) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words_size);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool parse(std::string_view text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

bool parse_range(std::string_view text, uint64_t& first, uint64_t& last) {
  const size_t dash = text.find('-');
  return parse(text.substr(0, dash), first) && parse(text.substr(dash + 1), last) && first <= last;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers look for these names
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() { return "abort_on_error=1"; }
extern "C" [[gnu::visibility("default")]] const char* __ubsan_default_options() { return "abort_on_error=1"; }
// NOLINTEND(bugprone-reserved-identifier)

int main(int argc, char** argv) {
  std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const bool hostile = std::erase(arguments, "--hostile") != 0;
  const bool rc = std::erase(arguments, "--rc") != 0;
  const bool trace = std::erase(arguments, "--trace") != 0;
  uint64_t first = 0;
  uint64_t last = 0;
  if (arguments.size() != 2 || (arguments[0] != "--seed" && arguments[0] != "--seeds") ||
      !parse_range(arguments[1], first, last) || (hostile && trace)) {
    fmt::print(stderr, "usage: fault_harness [--rc] [--hostile | --trace] (--seed N | --seeds FIRST-LAST)\n");
    return 2;
  }
  std::signal(SIGABRT, on_crash);
  std::signal(SIGSEGV, on_crash);

  const std::string replay =
      fmt::format("replay with: fault_harness {}{}--seed", rc ? "--rc " : "", hostile ? "--hostile " : "");
  uint64_t failures = 0;
  for (uint64_t seed = first;; ++seed) {
    last_words_size =
        fmt::format_to_n(last_words.data(), last_words.size(), "crashed; {} {}\n", replay, seed).size;
    using namespace mrc::engine::test;
    if (const auto failure = hostile ? run_hostile(seed, rc) : run_faults(seed, rc, trace)) {
      fmt::print(stderr, "{}; {} {}\n", *failure, replay, seed);
      ++failures;
    }
    if (seed == last) break;
    if ((seed - first + 1) % kSeedsAReport == 0)
      fmt::print(stderr, "at seed {}, {} have failed\n", seed, failures);
  }
  fmt::print("{} of {} seeds failed\n", failures, last - first + 1);
  return failures == 0 ? 0 : 1;
}

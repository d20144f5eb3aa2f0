#include "api/verbs/refusal.hpp"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>

namespace mrc::verbs {
namespace {

constexpr size_t kMaxLines = 64;

int error_number(const std::exception& failure) {
  if (const auto* refusal = dynamic_cast<const control::Failure*>(&failure)) return refusal->code();
  if (dynamic_cast<const BadInput*>(&failure) != nullptr) return EINVAL;
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) return ENOMEM;
  return errno == EMFILE || errno == ENFILE ? errno : EIO;  // an Error has its cause only in words
}

}  // namespace

void explain(const char* call, const std::string& why) {
  if (why.empty() || std::getenv("MRC_QUIET") != nullptr) return;
  // Never destroyed, because programs call from their own exit handlers.
  static auto& printed = *new std::set<std::string>;
  static std::mutex mutex;
  const std::string line = std::string("mrc: ") + call + ": " + why + "\n";
  const std::lock_guard lock(mutex);
  if (printed.size() < kMaxLines && printed.insert(line).second) std::fputs(line.c_str(), stderr);
}

int report(const char* call, const std::exception& failure) {
  const int code = error_number(failure);
  explain(call, failure.what());
  return errno = code;
}

}  // namespace mrc::verbs

#pragma once

// How failures reach a C caller: as an error number, and as one line on standard error that says why.

#include <cerrno>
#include <exception>
#include <string>
#include <type_traits>

#include "device/control/failure.hpp"

namespace mrc::verbs {

// With no message it is routine, as a full queue is, and nothing is printed.
class Refusal : public control::Failure {
 public:
  explicit Refusal(int code, const std::string& why = "") : Failure(code, why) {}
};

inline void require(bool condition, const char* why) {
  if (!condition) throw Refusal(EINVAL, why);
}

// Prints the line unless it has been printed before or MRC_QUIET is set.
SOFTMRC_API void explain(const char* call, const std::string& why);
// Explains the failure, sets errno and returns it.
SOFTMRC_API int report(const char* call, const std::exception& failure);

// The three conventions of the C interfaces. Only std::exception is caught, so that a thread can be
// cancelled.
template <class Work>
int zero_or_error_number(const char* call, Work work) {
  try {
    work();
    return 0;
  } catch (const std::exception& failure) {
    return report(call, failure);
  }
}

template <class Work>
int zero_or_minus_one(const char* call, Work work) {
  return zero_or_error_number(call, work) == 0 ? 0 : -1;
}

template <class Work>
std::invoke_result_t<Work> pointer_or_null(const char* call, Work work) {
  std::invoke_result_t<Work> result = nullptr;
  zero_or_error_number(call, [&] { result = work(); });
  return result;
}

}  // namespace mrc::verbs

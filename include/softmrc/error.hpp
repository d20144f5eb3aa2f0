#pragma once

#include <stdexcept>

#define SOFTMRC_API __attribute__((visibility("default")))

namespace mrc {

// Something failed at run time. The message names the place and the cause.
class SOFTMRC_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The caller asked for something malformed or impossible. Nothing was changed.
class SOFTMRC_API BadInput : public Error {
 public:
  using Error::Error;
};

}  // namespace mrc

#pragma once

#include <sodium.h>

#include "softmrc/error.hpp"

namespace mrc::host {

// A number that nobody else can guess.
template <class Integer>
Integer secret_number() {
  if (sodium_init() < 0) throw Error("the system has no source of random numbers");
  Integer number;
  randombytes_buf(&number, sizeof number);
  return number;
}

}  // namespace mrc::host

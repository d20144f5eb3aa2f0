#pragma once

// What a C program passes, which may be anything.

#include <cstdint>
#include <cstring>
#include <span>

#include "api/verbs/refusal.hpp"

namespace mrc::verbs {

template <class T>
T& given(T* argument) {
  require(argument != nullptr, "an argument is null");
  return *argument;
}

template <class T>
void put(T* optional_result, std::type_identity_t<T> value) {
  if (optional_result != nullptr) *optional_result = value;
}

template <class T>
std::span<T> list_of(T* first, int count) {
  require(count >= 0 && (count == 0 || first != nullptr), "a list is null, or its length is negative");
  return {first, static_cast<size_t>(count)};
}

// C lets an enumeration hold any number, which C++ may not even read.
template <class Enum>
uint32_t number_in(const Enum& value) {
  static_assert(sizeof value == sizeof(uint32_t));
  uint32_t number = 0;
  std::memcpy(&number, &value, sizeof number);
  return number;
}

}  // namespace mrc::verbs

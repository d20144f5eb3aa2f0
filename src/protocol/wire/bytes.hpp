#pragma once

// Unaligned integers in network order. Each access compiles to a move and a byte swap.

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>

namespace mrc::wire {

static_assert(std::endian::native == std::endian::little);

constexpr uint16_t swap_bytes(uint16_t value) { return __builtin_bswap16(value); }
constexpr uint32_t swap_bytes(uint32_t value) { return __builtin_bswap32(value); }
constexpr uint64_t swap_bytes(uint64_t value) { return __builtin_bswap64(value); }

template <std::unsigned_integral T>
T load(const uint8_t* at) {
  T value = 0;
  std::memcpy(&value, at, sizeof value);
  return swap_bytes(value);
}

template <std::unsigned_integral T>
void store(uint8_t* at, T value) {
  value = swap_bytes(value);
  std::memcpy(at, &value, sizeof value);
}

inline uint16_t load16(const uint8_t* at) { return load<uint16_t>(at); }
inline uint32_t load32(const uint8_t* at) { return load<uint32_t>(at); }
inline uint64_t load64(const uint8_t* at) { return load<uint64_t>(at); }

inline void store16(uint8_t* at, uint16_t value) { store(at, value); }
inline void store32(uint8_t* at, uint32_t value) { store(at, value); }
inline void store64(uint8_t* at, uint64_t value) { store(at, value); }

// Bits High down to Low of a header word, numbered as in the standard's tables.
template <int High, int Low = High>
struct Bits {
  static constexpr uint32_t kMask = ~0U >> (31 - High + Low);

  template <class T = uint32_t>
  static constexpr T get(uint32_t word) {
    return static_cast<T>(word >> Low & kMask);
  }

  template <class T>
  static constexpr uint32_t put(T field) {
    return (static_cast<uint32_t>(field) & kMask) << Low;
  }
};

}  // namespace mrc::wire

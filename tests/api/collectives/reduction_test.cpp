#include "api/collectives/reduction.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <cstring>

#include "base/core/random.hpp"

namespace mrc::group {
namespace {

template <class T>
std::vector<T> reduced(DataType type, Reduction reduction, Instructions instructions, std::vector<T> a,
                       const std::vector<T>& b) {
  const auto bytes = reinterpret_cast<std::byte*>(a.data());
  find_kernel(type, reduction, instructions)(bytes, bytes, reinterpret_cast<const std::byte*>(b.data()),
                                             a.size(), 3);
  return a;
}

template <class T>
T by_definition(Reduction reduction, T a, T b) {
  if (reduction == Reduction::sum) return a + b;
  if (reduction == Reduction::average) return (a + b) / 3;
  if (reduction == Reduction::product) return a * b;
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return (reduction == Reduction::min ? b < a : b > a) ? b : a;
}

// A format of 16 bits, by its definition and without bit tricks.
struct Short {
  double value(uint16_t bits) const {
    const int exponent = (bits & 0x7fff) >> fraction;
    const int digits = bits & ((1 << fraction) - 1);
    const double size = exponent == 2 * bias + 1 ? (digits == 0 ? INFINITY : NAN)
                                                 : std::ldexp(digits + (exponent != 0 ? 1 << fraction : 0),
                                                              std::max(exponent, 1) - bias - fraction);
    return bits >= 0x8000 ? -size : size;
  }
  double rounded(double exact) const {
    if (!std::isfinite(exact) || exact == 0) return exact;
    const int place = std::max(std::ilogb(exact), 1 - bias) - fraction;
    const double near = std::ldexp(std::nearbyint(std::ldexp(exact, -place)), place);
    return std::abs(near) >= std::ldexp(2, bias) ? exact * INFINITY : near;
  }

  DataType type;
  int fraction;
  int bias;
};

bool is_same_value(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

constexpr std::array kArithmetic{Reduction::sum, Reduction::average, Reduction::product, Reduction::min,
                                 Reduction::max};

TEST(Reduction, RoundsEveryShortFloatToTheNearestEvenOnEveryInstructionSet) {
  Random random(2);
  std::vector<uint16_t> a(65'536 + 3);
  std::vector<uint16_t> b(a.size());
  for (size_t at = 0; at < a.size(); ++at) {
    a[at] = static_cast<uint16_t>(at);
    b[at] = static_cast<uint16_t>(random.chance(0.5) ? random.next() : at ^ (random.next() & 0x87ff));
  }
  for (const Short format : {Short{DataType::float16, 10, 15}, Short{DataType::bfloat16, 7, 127}}) {
    for (const Reduction reduction : kArithmetic) {
      const std::vector<uint16_t> portable = reduced(format.type, reduction, Instructions::portable, a, b);
      const std::vector<uint16_t> best = reduced(format.type, reduction, Instructions::best, a, b);
      for (size_t at = 0; at < a.size(); ++at) {
        const double expected = format.rounded(by_definition(
            reduction, static_cast<float>(format.value(a[at])), static_cast<float>(format.value(b[at]))));
        if (!is_same_value(format.value(portable[at]), expected) ||
            !is_same_value(format.value(best[at]), expected))
          FAIL() << "reduction " << int(reduction) << " of " << a[at] << " and " << b[at] << " in type "
                 << int(format.type);
      }
    }
  }
}

TEST(Reduction, IgnoresAndKeepsTheCallersRoundingMode) {
  std::array values{1.0F, 1e-20F};
  const auto bytes = reinterpret_cast<std::byte*>(values.data());
  std::fesetround(FE_UPWARD);
  Reducer(DataType::float32, Reduction::sum, 2)(bytes, bytes, bytes + sizeof(float), 1, true);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(values[0], 1.0F);
}

template <class T>
void check_type() {
  Random random(sizeof(T));
  std::vector<T> a(71);
  std::vector<T> b(a.size());
  for (std::vector<T>* values : {&a, &b}) {
    for (T& value : *values) {
      const uint64_t bits = random.chance(0.1) ? UINT64_MAX : random.next();
      std::memcpy(&value, &bits, sizeof value);
    }
  }
  for (size_t number = 0; number < (std::is_integral_v<T> ? kReductionNames.size() : kArithmetic.size());
       ++number) {
    const auto reduction = static_cast<Reduction>(number);
    for (const Instructions instructions : {Instructions::portable, Instructions::best}) {
      const std::vector<T> out = reduced(data_type_of<T>(), reduction, instructions, a, b);
      for (size_t at = 0; at < a.size(); ++at) {
        bool right = false;
        if constexpr (std::is_integral_v<T>) {
          const auto x = static_cast<uint64_t>(+a[at]);
          const auto y = static_cast<uint64_t>(+b[at]);
          const std::array expected{
              T(x + y), T(T(x + y) / 3), T(x * y), std::min(a[at], b[at]), std::max(a[at], b[at]),
              T(x & y), T(x | y),        T(x ^ y)};
          right = out[at] == expected[number];
        } else {
          right = is_same_value(out[at], by_definition(reduction, a[at], b[at]));
        }
        if (!right) FAIL() << "reduction " << number << " of type " << int(data_type_of<T>()) << " at " << at;
      }
    }
  }
}

TEST(Reduction, FollowsItsDefinitionInEveryOtherType) {
  for (const auto check : {check_type<int8_t>, check_type<uint8_t>, check_type<int16_t>, check_type<uint16_t>,
                           check_type<int32_t>, check_type<uint32_t>, check_type<int64_t>,
                           check_type<uint64_t>, check_type<float>, check_type<double>})
    check();
}

}  // namespace
}  // namespace mrc::group

#include "api/collectives/reduction.hpp"

#include <cfenv>
#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#endif

// Vectors are passed by reference, because the way to pass wide ones by value depends on the instruction set.

namespace mrc::group {
namespace {

template <class T, size_t Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT(modernize-use-using)
};
template <class T, size_t Lanes>
using Vector = typename VectorOf<T, Lanes>::Type;

// A format says how elements in memory become a vector to compute with, and back.
template <class T, size_t Width>
struct Plain {
  using Element = T;
  static constexpr size_t kLanes = Width / sizeof(T);
  static constexpr size_t kSize = sizeof(T);
  using Values = Vector<T, kLanes>;

  static void load(Values& values, const std::byte* from) { std::memcpy(&values, from, Width); }
  static void store(std::byte* to, const Values& values) { std::memcpy(to, &values, Width); }
};

template <size_t Width>
struct Narrow {
  using Element = float;
  static constexpr size_t kLanes = Width / sizeof(float);
  static constexpr size_t kSize = 2;
  using Values = Vector<float, kLanes>;
  using Bits = Vector<uint32_t, kLanes>;
  using Halves = Vector<uint16_t, kLanes>;

  static void widen(Bits& bits, const std::byte* from) {
    Halves halves;
    std::memcpy(&halves, from, sizeof halves);
    bits = __builtin_convertvector(halves, Bits);
  }
  static void narrow(std::byte* to, const Bits& bits) {
    const Halves halves = __builtin_convertvector(bits, Halves);
    std::memcpy(to, &halves, sizeof halves);
  }
};

// Even and odd elements are kept apart, which takes masks and shifts where widening would take shuffles.
template <size_t Width>
struct BrainFloat {
  using Values = Vector<float, Width / sizeof(float)>;
  using Bits = Vector<uint32_t, Width / sizeof(float)>;

  // Leaves the result in the high half. A NaN has nothing in its low half to carry into the rest.
  static void round(Bits& bits, const Values& values) {
    bits = reinterpret_cast<Bits>(values);
    bits += 0x7fff + (bits >> 16 & 1);
  }
};

template <size_t Width>
struct HalfFloat : Narrow<Width> {
  using typename Narrow<Width>::Values;
  using typename Narrow<Width>::Bits;
  using Signed = Vector<int32_t, Width / sizeof(float)>;

  static void load(Values& values, const std::byte* from) {
    Bits bits;
    Narrow<Width>::widen(bits, from);
    const Signed magnitude = reinterpret_cast<Signed>(bits & 0x7fff);
    const Signed normal = (magnitude << 13) + (112 << 23);
    const Signed subnormal = reinterpret_cast<Signed>(__builtin_convertvector(magnitude, Values) * 0x1p-24F);
    const Signed wide = magnitude < 0x400 ? subnormal : magnitude < 0x7c00 ? normal : normal | 0x7f800000;
    values = reinterpret_cast<Values>(reinterpret_cast<Bits>(wide) | (bits & 0x8000) << 16);
  }

  static void store(std::byte* to, const Values& values) {
    const Bits bits = reinterpret_cast<Bits>(values);
    const Bits magnitude = bits & 0x7fffffff;
    // Beside 0.5, a float's last place is worth as much as a subnormal half's, so the addition rounds.
    const Bits subnormal = reinterpret_cast<Bits>(reinterpret_cast<Values>(magnitude) + 0.5F) - 0x3f000000;
    const Bits normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const Signed order = reinterpret_cast<Signed>(magnitude);
    const Bits beyond = (reinterpret_cast<Bits>(order > 0x7f800000) & 0x200) | 0x7c00;
    const Bits half = order < (113 << 23) ? subnormal : order < (143 << 23) ? normal : beyond;
    Narrow<Width>::narrow(to, half | (bits >> 16 & 0x8000));
  }
};

template <Reduction How, class Element, class Values>
void combine(Values& a, const Values& b, uint32_t ranks) {
  if constexpr (How == Reduction::sum) a += b;
  if constexpr (How == Reduction::average) a = (a + b) / static_cast<Element>(ranks);
  if constexpr (How == Reduction::product) a *= b;
  // NOLINTBEGIN(misc-redundant-expression): only a NaN differs from itself
  if constexpr (How == Reduction::min) a = ((b < a) | (b != b)) ? b : a;
  if constexpr (How == Reduction::max) a = ((b > a) | (b != b)) ? b : a;
  // NOLINTEND(misc-redundant-expression)
  if constexpr (How == Reduction::bit_and) a &= b;
  if constexpr (How == Reduction::bit_or) a |= b;
  if constexpr (How == Reduction::bit_xor) a ^= b;
}

// A step reduces one vector's worth of memory.
template <class Format, Reduction How>
struct Step {
  static constexpr size_t kSize = Format::kSize;
  static constexpr size_t kBytes = Format::kLanes * kSize;

  static void run(std::byte* out, const std::byte* a, const std::byte* b, uint32_t ranks) {
    typename Format::Values left;
    typename Format::Values right;
    Format::load(left, a);
    Format::load(right, b);
    combine<How, typename Format::Element>(left, right, ranks);
    Format::store(out, left);
  }
};

template <size_t Width, Reduction How>
struct Step<BrainFloat<Width>, How> {
  static constexpr size_t kSize = 2;
  static constexpr size_t kBytes = Width;

  static void run(std::byte* out, const std::byte* a, const std::byte* b, uint32_t ranks) {
    using Values = typename BrainFloat<Width>::Values;
    typename BrainFloat<Width>::Bits left;
    typename BrainFloat<Width>::Bits right;
    std::memcpy(&left, a, Width);
    std::memcpy(&right, b, Width);
    Values even = reinterpret_cast<Values>(left << 16);
    Values odd = reinterpret_cast<Values>(left & 0xffff0000);
    combine<How, float>(even, reinterpret_cast<Values>(right << 16), ranks);
    combine<How, float>(odd, reinterpret_cast<Values>(right & 0xffff0000), ranks);
    BrainFloat<Width>::round(left, even);
    BrainFloat<Width>::round(right, odd);
    left = left >> 16 | (right & 0xffff0000);
    std::memcpy(out, &left, Width);
  }
};

template <class OneStep>
void run_steps(std::byte* out, const std::byte* a, const std::byte* b, size_t count, uint32_t ranks) {
  const size_t bytes = count * OneStep::kSize;
  const size_t rest = bytes % OneStep::kBytes;
  const size_t whole = bytes - rest;
  for (size_t at = 0; at < whole; at += OneStep::kBytes) OneStep::run(out + at, a + at, b + at, ranks);
  if (rest == 0) return;
  std::array<std::byte, OneStep::kBytes> left{};
  std::array<std::byte, OneStep::kBytes> right{};
  std::memcpy(left.data(), a + whole, rest);
  std::memcpy(right.data(), b + whole, rest);
  OneStep::run(left.data(), left.data(), right.data(), ranks);
  std::memcpy(out + whole, left.data(), rest);
}

struct Portable {
  static constexpr size_t kWidth = 16;
  using Half = HalfFloat<kWidth>;

  template <class Format, Reduction How>
  [[gnu::flatten]] static void run(std::byte* out, const std::byte* a, const std::byte* b, size_t count,
                                   uint32_t ranks) {
    run_steps<Step<Format, How>>(out, a, b, count, ranks);
  }
};

#ifdef __x86_64__
struct Avx2 {
  static constexpr size_t kWidth = 32;

  // Two instructions by name spare every build the parsing of <immintrin.h>.
  struct Half : Narrow<kWidth> {
    [[gnu::target("avx2,f16c")]] static void load(Values& values, const std::byte* from) {
      Vector<int16_t, kLanes> halves;
      std::memcpy(&halves, from, sizeof halves);
      asm("vcvtph2ps %1, %0" : "=x"(values) : "x"(halves));
    }
    [[gnu::target("avx2,f16c")]] static void store(std::byte* to, const Values& values) {
      Vector<int16_t, kLanes> halves;
      asm("vcvtps2ph $0, %1, %0" : "=x"(halves) : "x"(values));
      std::memcpy(to, &halves, sizeof halves);
    }
  };

  template <class Format, Reduction How>
  [[gnu::flatten, gnu::target("avx2,f16c")]] static void run(std::byte* out, const std::byte* a,
                                                             const std::byte* b, size_t count,
                                                             uint32_t ranks) {
    run_steps<Step<Format, How>>(out, a, b, count, ranks);
  }

  static bool is_present() {
    std::array<unsigned, 4> words{};
    return __builtin_cpu_supports("avx2") &&
           __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]) != 0 && (words[2] & bit_F16C) != 0;
  }
};
#endif

template <class Set, class Format>
Kernel float_kernel(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return Set::template run<Format, Reduction::sum>;
    case Reduction::average: return Set::template run<Format, Reduction::average>;
    case Reduction::product: return Set::template run<Format, Reduction::product>;
    case Reduction::min: return Set::template run<Format, Reduction::min>;
    case Reduction::max: return Set::template run<Format, Reduction::max>;
    default: return nullptr;
  }
}

template <class Set>
Kernel float_kernel(DataType type, Reduction reduction) {
  if (type == DataType::float16) return float_kernel<Set, typename Set::Half>(reduction);
  if (type == DataType::bfloat16) return float_kernel<Set, BrainFloat<Set::kWidth>>(reduction);
  if (type == DataType::float32) return float_kernel<Set, Plain<float, Set::kWidth>>(reduction);
  return float_kernel<Set, Plain<double, Set::kWidth>>(reduction);
}

// No processor divides vectors of integers, and the number of ranks need not fit T.
template <class T>
void average_integers(std::byte* out, const std::byte* a, const std::byte* b, size_t count, uint32_t ranks) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  for (size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    std::make_unsigned_t<T> left;
    std::make_unsigned_t<T> right;
    std::memcpy(&left, a + at, sizeof(T));
    std::memcpy(&right, b + at, sizeof(T));
    const auto mean = static_cast<T>(static_cast<T>(left + right) / Wide{ranks});
    std::memcpy(out + at, &mean, sizeof(T));
  }
}

// Integers need no conversion, so the portable vectors keep up with memory.
template <class T>
Kernel integer_kernel(Reduction reduction) {
  using Ordered = Plain<T, Portable::kWidth>;
  using Wrapping = Plain<std::make_unsigned_t<T>, Portable::kWidth>;
  switch (reduction) {
    case Reduction::sum: return Portable::run<Wrapping, Reduction::sum>;
    case Reduction::average: return average_integers<T>;
    case Reduction::product: return Portable::run<Wrapping, Reduction::product>;
    case Reduction::min: return Portable::run<Ordered, Reduction::min>;
    case Reduction::max: return Portable::run<Ordered, Reduction::max>;
    case Reduction::bit_and: return Portable::run<Wrapping, Reduction::bit_and>;
    case Reduction::bit_or: return Portable::run<Wrapping, Reduction::bit_or>;
    case Reduction::bit_xor: return Portable::run<Wrapping, Reduction::bit_xor>;
  }
  return nullptr;
}

}  // namespace

Kernel find_kernel(DataType type, Reduction reduction, [[maybe_unused]] Instructions instructions) {
  static constexpr std::array kIntegers{
      integer_kernel<int8_t>,  integer_kernel<uint8_t>,  integer_kernel<int16_t>, integer_kernel<uint16_t>,
      integer_kernel<int32_t>, integer_kernel<uint32_t>, integer_kernel<int64_t>, integer_kernel<uint64_t>};
  if (!is_float(type)) return kIntegers[static_cast<size_t>(type)](reduction);
#ifdef __x86_64__
  static const bool has_avx2 = Avx2::is_present();
  if (has_avx2 && instructions == Instructions::best) return float_kernel<Avx2>(type, reduction);
#endif
  return float_kernel<Portable>(type, reduction);
}

// Timing decides whether the program's thread or ours gets here, and programs do flush subnormals to zero.
void Reducer::operator()(std::byte* out, const std::byte* a, const std::byte* b, size_t count,
                         bool is_last) const {
  std::fenv_t before;
  std::fegetenv(&before);
  std::fesetenv(FE_DFL_ENV);
  (is_last ? last_ : early_)(out, a, b, count, ranks_);
  std::fesetenv(&before);
}

}  // namespace mrc::group

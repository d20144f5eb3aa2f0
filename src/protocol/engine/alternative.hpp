#pragma once

#include <cstddef>
#include <utility>
#include <variant>

namespace mrc::engine {

// Constructs the alternative whose index is known only at run time.
template <class Variant, size_t kIndex = 0, class... Arguments>
Variant make_alternative(size_t index, Arguments&... arguments) {
  if constexpr (kIndex + 1 < std::variant_size_v<Variant>) {
    if (index != kIndex) return make_alternative<Variant, kIndex + 1>(index, arguments...);
  }
  return Variant(std::in_place_index<kIndex>, arguments...);
}

}  // namespace mrc::engine

#include "sim/workload/divisible.hpp"

#include <fmt/core.h>

#include "base/core/suggest.hpp"
#include "softmrc/error.hpp"

namespace mrc::workload {

DivisibleWorkload& as_divisible(Workload& workload, const scenario::Traffic& traffic) {
  if (auto* const divisible = dynamic_cast<DivisibleWorkload*>(&workload)) return *divisible;
  throw BadInput(fmt::format(
      "the traffic {} cannot be divided among processes; run it without mpirun, and use --threads",
      in_quotes(traffic.name)));
}

}  // namespace mrc::workload

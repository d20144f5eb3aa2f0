#pragma once

// What a workload adds if a run that has it is to be divided among processes. Without it, it runs in one.

#include "base/core/serializer.hpp"
#include "sim/workload/workload.hpp"

namespace mrc::workload {

struct Nics {
  uint32_t first = 0;
  uint32_t end = 0;

  bool contains(uint32_t nic) const { return nic >= first && nic < end; }
};

class DivisibleWorkload : public Workload {
 public:
  // Lists what report() needs of these NICs' state. It is called to pack in the process that ran them, and
  // then to unpack in the one that reports.
  virtual void serialize_state(Serializer& serializer, Nics nics) = 0;
};

// Throws BadInput with the traffic's name if it is not one, since its report would miss most of the NICs.
DivisibleWorkload& as_divisible(Workload& workload, const scenario::Traffic& traffic);

}  // namespace mrc::workload

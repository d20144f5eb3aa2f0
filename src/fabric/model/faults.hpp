#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/core/time.hpp"
#include "fabric/model/element.hpp"
#include "fabric/model/link_condition.hpp"

namespace mrc::fabric {

enum class FaultKind : uint8_t {
  down,    // both ends lose carrier
  silent,  // everything is dropped, and the carrier stays
  flap,    // down at the start of each period, then up
  loss,    // a share of the packets that cross the element, counted once however many of its links they use
  slow,
  reboot,  // of a switch: silent for the first and last quarter of the time, and down between
};

// Throws BadInput with a suggestion.
FaultKind parse_fault_kind(std::string_view name);
std::string_view to_string(FaultKind kind);

struct Fault {
  Element where;
  FaultKind kind = FaultKind::down;
  Time at{};
  Time until = kNever;  // a reboot without one takes FaultTimes::reboot
  double loss = 0.01;
  double speed = 0.1;                // the share of its rate that a slow link keeps
  std::optional<Duration> period;    // of a flap; twice down_for, or else FaultTimes::flap_period
  std::optional<Duration> down_for;  // half the period

  bool operator==(const Fault&) const = default;
};

// Throws BadInput for a fault that makes no sense.
void check_fault(const Fault& fault);
// Without its times: "p1.leaf2-spine7 loss 5%".
std::string to_string(const Fault& fault);

// The first time after `now` at which a fault, with its defaults filled in, changes its links, or kNever.
Time next_change_of(const Fault& fault, Time now);

// For faults that do not say. These suit simulated time; people who watch need longer ones.
struct FaultTimes {
  Duration flap_period = 200us;
  Duration reboot = 1ms;
};

// The faults of one fabric, past, present and planned. It stores nothing for healthy parts. Drivers keep
// each port's condition, and ask again at next_change and after inject or heal.
class Faults {
 public:
  explicit Faults(const Topology& topology, FaultTimes times = {}) : topology_(topology), times_(times) {}

  // Throws as check_fault does. A live fault has the present as its `at`.
  void inject(Fault fault);
  // Removes the faults within `where` that have begun by `now`, and returns those that were still in force.
  // One on a larger element stays.
  std::vector<Fault> heal(const Element& where, Time now);

  // Stops looking at a fault of all() that has ended, once no earlier time will be asked about.
  void forget(size_t position) { std::erase(by_element_[faults_[position].where], position); }

  // For the direction that leaves through a wired port. Overlapping faults multiply.
  LinkCondition condition(PortId port, Time now) const;
  // The first time after `now` at which a condition may change, or kNever.
  Time next_change(Time now) const;
  // Where conditions may have changed after `from`, up to and including `to`.
  std::vector<Element> changed(Time from, Time to) const;
  // In the order of injection, with their defaults filled in.
  std::vector<Fault> in_force(Time now) const;
  const std::vector<Fault>& all() const { return faults_; }

 private:
  struct Hash {
    size_t operator()(const Element& element) const;
  };

  Topology topology_;
  FaultTimes times_;
  std::vector<Fault> faults_;
  std::unordered_map<Element, std::vector<size_t>, Hash> by_element_;
};

}  // namespace mrc::fabric

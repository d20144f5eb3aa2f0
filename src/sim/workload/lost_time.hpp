#pragma once

#include <algorithm>

#include "base/core/ring.hpp"
#include "base/core/time.hpp"
#include "fabric/model/config.hpp"

namespace mrc::workload {

// What a NIC can expect of an idle, healthy fabric, with a little allowance.
class Pace {
 public:
  explicit Pace(const fabric::FabricConfig& config)
      : topology_(config.topology),
        per_link_(scaled(base_round_trip(config), 1.25) / (topology_.longest_path() + 1)) {
    constexpr double kHeaders = 200;
    const double mtu = config.mtu.value_or(fabric::FabricDefaults{}.mtu);
    const double rate =
        port_settings(config, fabric::Tier::nic, fabric::Tier::leaf).rate * topology_.planes();
    ticks_per_byte_ = 8e12 / rate * (mtu + kHeaders) / mtu;
  }

  Ticks time_for(uint32_t size) const { return Ticks{static_cast<int64_t>(size * ticks_per_byte_)}; }
  Ticks round_trip(uint32_t from, uint32_t to) const {
    const uint32_t a = topology_.leaf_of(from);
    const uint32_t b = topology_.leaf_of(to);
    return per_link_ * (a == b ? 2 : topology_.pod_of_leaf(a) == topology_.pod_of_leaf(b) ? 4 : 6);
  }

  // What a NIC sends while a packet takes the longest path.
  uint64_t bytes_in_one_trip() const {
    const Ticks trip = per_link_ * (topology_.longest_path() + 1) / 2;
    return static_cast<uint64_t>(static_cast<double>(trip.count()) / ticks_per_byte_);
  }

  // About the least that it takes a NIC to send this much, in this many crossings of the fabric in turn.
  double least_seconds(double bytes, double crossings) const {
    return std::max(bytes * ticks_per_byte_ * 1e-12, crossings * to_seconds(per_link_));
  }

 private:
  const fabric::Topology& topology_;
  Duration per_link_;  // there and back
  double ticks_per_byte_ = 0;
};

// Measures by how much one NIC's writes fall short of the pace. Neither waiting for others' data nor
// queueing behind its own writes counts, so lateness that a NIC merely inherits is not held against it.
class LostTime {
 public:
  void on_posted(Ticks now, uint32_t size) { posted_.push_back({now, size}); }

  // The NIC counts as one queue. Writes that share it end together, and then the first one's loss is
  // offset by the others', which is negative.
  Ticks on_written(Ticks now, const Pace& pace, Ticks round_trip) {
    const Posted write = posted_.front();
    posted_.pop_front();
    const Ticks ideal_start = now - pace.time_for(write.size);
    const Ticks start = std::max(last_end_, std::min(write.time + round_trip, ideal_start));
    last_end_ = now;
    return ideal_start - start;
  }

 private:
  struct Posted {
    Ticks time{};
    uint32_t size = 0;
  };

  Ring<Posted> posted_;
  Ticks last_end_{};
};

}  // namespace mrc::workload

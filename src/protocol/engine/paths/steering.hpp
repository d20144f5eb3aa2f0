#pragma once

#include <string_view>
#include <vector>

#include "protocol/engine/paths/balancer.hpp"

namespace mrc::engine {

// The default balancer. It sprays evenly, since in a healthy fabric nothing does better, and departs from
// that only for a plane that holds more than its share, or a route that is slower than the rest of its plane.
// docs/design/congestion.md has the reasons.
class Steering : public Balancer {
 public:
  static constexpr std::string_view kName = "default";

  Steering(PathSet& paths, const QpConfig& qp);

  Slot choose(Time now, PortMask ready, Slot avoid);
  void on_sent(Slot slot);
  void on_settled(Slot slot, Duration age, bool plane_lags);
  void on_report(Time now, const PathReport& report);
  bool shuns(Slot slot) const { return find_throttle(slot) < throttles_.size(); }
  void release() { throttles_ = std::vector<Throttle>{}; }
  size_t heap_bytes() const {
    return planes_.capacity() * sizeof(Plane) + throttles_.capacity() * sizeof(Throttle);
  }

 private:
  struct Plane {
    float usual_rtt = 0;  // in ns; near the shortest of late
    uint16_t in_flight = 0;
    uint16_t limit = 0xffff;  // on in_flight, unless most planes are at theirs
  };

  // A route that may take one packet in each gap.
  struct Throttle {
    Time next{};
    float gap = 0;  // in usual RTTs
    uint16_t route = 0;
  };

  unsigned choose_plane(PortMask candidates) const;
  Duration usual_rtts(Slot slot, float count) const;
  float lateness(Slot slot, Duration rtt) const;
  bool is_calm() const;
  size_t find_throttle(Slot slot) const;
  bool admits(Time now, Slot slot);
  void tighten(Time now, Slot slot, float lateness);
  void ease(Slot slot);

  std::vector<Plane> planes_;
  std::vector<Throttle> throttles_;
  PortMask full_ = 0;
  uint32_t in_flight_ = 0;
  float scattered_ = 0;  // the share of reports that are bad, and of another route than the last bad one
  uint16_t last_bad_route_ = UINT16_MAX;
};

}  // namespace mrc::engine

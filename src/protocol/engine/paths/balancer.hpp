#pragma once

// What a load balancer is told, and what it must answer.

#include <optional>

#include "protocol/engine/paths/path_set.hpp"

namespace mrc::engine {

// News of one packet's path. A SACK names only the path of the packet that drew it.
struct PathReport {
  enum class Kind : uint8_t { unmarked, marked, trimmed, lost };

  PathSet::Slot slot = 0;
  Kind kind = Kind::unmarked;
  std::optional<Duration> rtt;
};

// A balancer derives from this and hides what it needs. Nothing is virtual: balancers.hpp lists them all.
// It also has a `kName`, and `Slot choose(Time now, PortMask ready, Slot avoid)`, which gives an active EV on
// one of the ready planes, or kNoSlot to wait for another. It keeps clear of `avoid` if it can.
//
// Whatever the balancer, PathHealth takes out the EVs that lose packets.
class Balancer {
 public:
  using Slot = PathSet::Slot;

  Balancer(PathSet& paths, const QpConfig& /*qp*/) : paths_(paths) {}

  static void on_sent(Slot /*slot*/) {}
  // Each packet that was sent is settled once. `age` is the time since then, or kNever if it did not arrive.
  // `plane_lags`: its whole plane is a round trip behind the others.
  static void on_settled(Slot /*slot*/, Duration /*age*/, bool /*plane_lags*/) {}
  static void on_report(Time /*now*/, const PathReport& /*report*/) {}
  // Whether it sends so little there that loss detection need not wait for that path.
  static bool shuns(Slot /*slot*/) { return false; }
  // The QP has been idle for long.
  static void release() {}
  static size_t heap_bytes() { return 0; }

 protected:
  PathSet& paths() const { return paths_; }

 private:
  PathSet& paths_;
};

}  // namespace mrc::engine

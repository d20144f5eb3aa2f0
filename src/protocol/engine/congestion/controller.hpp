#pragma once

// What a congestion controller is told, and what it must answer. Sizes are nominal bytes.

#include <cstddef>
#include <cstdint>

#include "base/core/time.hpp"

namespace mrc::engine {

struct NsccParameters;

constexpr double kWindowInBdps = 1.5;  // the standard's largest

// All of a QP's paths together, as configured or as measured.
struct Pipe {
  double bits_per_second = 0;
  Duration base_rtt{};  // unloaded, on the longest path
  double max_window = 0;
  uint32_t mtu = 0;  // a full packet
  bool trimming = true;
  // Then the base RTT includes room for the hosts' jitter, and delay may mean only that a host slept.
  bool measured = false;
  bool fixed_window = false;  // max_window was set by hand
  const NsccParameters* nscc = nullptr;
};

// What one SACK says.
struct Feedback {
  bool has_rtt() const { return rtt != kNever; }

  uint32_t delivered = 0;
  Duration rtt = kNever;
  // If not, the packet was resent more than once, and only its EV ties the answer to the last attempt.
  bool certain = true;
  bool marked = false;
  uint8_t penalty = 0;  // the receiver's back-pressure, in 128ths of what was delivered
  // The receiver invites more: its back-pressure has ended, or this sender gets less than the others.
  bool restore = false;
};

struct Loss {
  enum class Kind : uint8_t {
    trimmed,
    trimmed_last_hop,
    dropped,  // while other packets got through
    outage,
  };

  bool is_trim() const { return kind == Kind::trimmed || kind == Kind::trimmed_last_hop; }

  Kind kind = Kind::dropped;
  uint32_t size = 0;
  Time sent{};
};

// A controller derives from this and hides what it needs. Nothing is virtual: controllers.hpp lists them all.
// It also has a `kName`, a constructor from (Time, const Pipe&), `void retune(const Pipe&)` for when the
// pipe changes, and `double window() const`.
struct Controller {
  // In these, `in_flight` no longer includes the bytes that the event is about.
  static void on_feedback(Time /*now*/, const Feedback& /*feedback*/, int32_t /*in_flight*/) {}
  static void on_loss(Time /*now*/, const Loss& /*loss*/, int32_t /*in_flight*/) {}
  // A trimmed packet overtakes the queues, so this can show the base RTT in the worst congestion.
  static void on_nack_rtt(Duration /*rtt*/) {}
  // The mean time between packets, or zero to send whenever the window allows. One packet always fits.
  static Duration gap() { return Duration::zero(); }
  static size_t heap_bytes() { return 0; }
};

}  // namespace mrc::engine

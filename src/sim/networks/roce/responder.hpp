#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "sim/networks/roce/packet.hpp"

namespace mrc::sim::roce {

// The receiving end of a reliable connection, which takes packets only in order, and DCQCN's notification
// point.
class Responder {
 public:
  struct Verdict {
    bool accepted = false;
    std::optional<Packet::Kind> answer;
  };

  Verdict on_data(const Packet& packet) {
    const auto ahead = static_cast<int32_t>(packet.psn - expected_);
    if (ahead > 0) return std::exchange(gap_reported_, true) ? Verdict{} : Verdict{false, Packet::Kind::nak};
    if (ahead == 0) {
      ++expected_;
      bytes_ += packet.payload();
      gap_reported_ = false;
    }
    return {ahead == 0, packet.wants_ack ? std::optional{Packet::Kind::ack} : std::nullopt};
  }

  // Whether a mark earns a CNP.
  bool on_mark(Ticks now, Ticks cnp_gap) {
    if (now < next_cnp_) return false;
    next_cnp_ = now + cnp_gap;
    return true;
  }

  uint32_t expected() const { return expected_; }
  uint64_t bytes() const { return bytes_; }

 private:
  uint64_t bytes_ = 0;
  Ticks next_cnp_{};
  uint32_t expected_ = 0;
  bool gap_reported_ = false;
};

}  // namespace mrc::sim::roce

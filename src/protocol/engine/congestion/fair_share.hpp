#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace mrc::engine {

// Finds the senders that get less of a receiver than the others do. Only the receiver can know: from a
// queue's delay a sender learns its share too slowly, and any error in its base RTT skews it.
//
// The number of packets from one of a QP's to its next, averaged over all packets, is the number of QPs that
// are sending. A QP whose own average is more than that is behind.
class FairShare {
 public:
  struct Sender {
    uint32_t last_arrival = 0;
    float spacing = 0;
  };

  void on_arrival(Sender& sender) {
    ++arrivals_;
    const uint32_t last = std::exchange(sender.last_arrival, arrivals_);
    // A QP that has paused says nothing of how many there are.
    const float spacing = std::min(static_cast<float>(arrivals_ - last), kRounds * senders_);
    sender.spacing += (spacing - sender.spacing) / kRounds;
    senders_ += (spacing - senders_) / (kRounds / 2 * senders_);
  }

  bool is_behind(const Sender& sender) const { return sender.spacing > kMargin * senders_; }

 private:
  static constexpr float kRounds = 16;  // of one packet from each, that the averages remember
  static constexpr float kMargin = 1.03F;

  uint32_t arrivals_ = 0;
  float senders_ = 1;
};

}  // namespace mrc::engine

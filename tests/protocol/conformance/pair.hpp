#pragma once

// Two NICs with one connection and no network. A test carries each packet across by hand, or alters,
// drops or forges it, and moves the clock.

#include <gtest/gtest.h>

#include <initializer_list>
#include <optional>
#include <vector>

#include "protocol/engine/nic.hpp"

namespace mrc::engine {

constexpr uint32_t kRequesterQpn = 0x12aaaa;
constexpr uint32_t kResponderQpn = 0x34bbbb;
constexpr PeerId kRequesterId = 1;
constexpr PeerId kResponderId = 2;
constexpr uint16_t kMtu = 1024;
constexpr uint32_t kFullPacket = kMtu + 44 + 40;  // nominal
constexpr Duration kRtt = 12800ns;
constexpr uint64_t kSource = 0x5000'0000;
constexpr Region kRegion{.address = 0x10000, .size = 1 << 30, .destination = 0x7000'0000'0000, .key = 77};
constexpr PortMask kAllPorts = first_ports(kMaxPlanes);

struct Settings {
  NicConfig nic;
  QpConfig qp{.mtu = kMtu, .congestion = {.line_rate = 100e9, .base_rtt = kRtt}};  // for both ends
  Capabilities requester;
  Capabilities responder;
  wire::Psn first_psn{0xfffffe};  // so that every story crosses the wrap

  // A congestion window that is never in the way.
  static Settings unlimited();
  // A few EVs, all of them active, of which one must stay in use.
  static Settings with_evs(unsigned planes, unsigned per_plane);
};

// A packet on its way, and what the way has done to it.
struct Sent : Outgoing {
  Time time{};
  bool congested = false;
  wire::Trim trim = wire::Trim::none;
  std::optional<wire::NackReason> refusal;

  wire::Bth& bth() { return packet.bth; }
  template <class Body>
  bool is() const {
    return std::holds_alternative<Body>(packet.body);
  }
  wire::Write& write() { return std::get<wire::Write>(packet.body); }
  wire::Sack& sack() { return std::get<wire::Sack>(packet.body); }
  wire::Nack& nack() { return std::get<wire::Nack>(packet.body); }
  wire::Ack& ack() { return std::get<wire::Ack>(packet.body); }
  wire::Probe& probe() { return std::get<wire::Probe>(packet.body); }
};
using Packets = std::vector<Sent>;

Sent marked(Sent packet);
Sent trimmed(Sent packet, wire::Trim trim = wire::Trim::in_fabric);
Sent refused(Sent packet, wire::NackReason reason);
Sent asking(Sent packet, bool ack_request = true);

// This throws, and so fails the test, unless there is exactly one packet.
Sent only(const Packets& packets);

template <class Body>
Packets all(Packets packets) {
  std::erase_if(packets, [](const Sent& packet) { return !packet.is<Body>(); });
  return packets;
}
template <class Body>
Sent the(const Packets& packets) {
  return only(all<Body>(packets));
}

Packets drain(Nic& nic, Time now, PortMask ready = kAllPorts);
std::vector<Completion> completions(Nic& nic);
using Statuses = std::vector<Status>;
// Of the completions of one kind. The others are discarded.
Statuses statuses(Nic& nic, Completion::Kind kind = Completion::Kind::write);

class Pair {
 public:
  explicit Pair(const Settings& settings = {});

  // Requests get the ids 1, 2, 3 and so on, which are also their immediates.
  WorkRequest request(uint32_t size, bool immediate = false);
  void post(const WorkRequest& request);
  void write(uint32_t size) { post(request(size)); }
  void write_immediate(uint32_t size) { post(request(size, true)); }
  void post_receives(unsigned count);

  // What each side has to send now. Probes that nobody asked for are lost.
  Packets data(PortMask ready = kAllPorts) { return all<wire::Write>(drain(requester, now, ready)); }
  Packets replies(PortMask ready = kAllPorts);
  // Posts one message, and takes as many of its packets as may go.
  Packets send(uint32_t packets);

  // Passes a packet through the codec to the NIC that it is for.
  Placement deliver(const Sent& packet);
  void deliver(const Packets& packets);
  Packets replies_to(const Sent& packet);
  // Asks for a SACK of a packet, and returns it.
  Sent sack_of(const Sent& packet) { return the<wire::Sack>(replies_to(asking(packet))); }
  // Delivers the packets, and one RTT later their replies.
  void round_trip(const Packets& packets);
  // Round trips until the requester has nothing more to send.
  void settle();

  // A packet of the requester's that it never sent: a one-packet message, or a probe.
  Sent forge_write(Seq seq) const;
  Sent forge_probe(uint16_t id) const;

  // Runs the timers on the way, but sends nothing.
  void wait(Duration span);
  // Waits, losing all else, until the requester sends such a packet. Returns nothing if it never will.
  template <class Body>
  Packets await() {
    for (int step = 0; step < 100'000; ++step) {
      Packets found = all<Body>(drain(requester, now));
      if (!found.empty()) return found;
      if (requester.deadline() == kNever) break;
      wait(requester.deadline() - now);
    }
    return {};
  }

  wire::Psn psn(Seq seq) const { return first_psn_ + seq; }
  Seq seq(const Sent& packet) const { return wire::distance(first_psn_, packet.packet.bth.psn); }
  QpStatistics statistics() const { return requester.find_qp(kRequesterQpn)->statistics(); }
  unsigned evs(EvState state, unsigned plane = 0) const { return statistics().count(plane, state); }
  Status requester_failure() const { return requester.find_qp(kRequesterQpn)->failure(); }
  Status responder_failure() const { return responder.find_qp(kResponderQpn)->failure(); }

  Time now = 1024us;
  Nic requester;
  Nic responder;

 private:
  wire::Psn first_psn_;
  uint64_t requests_ = 0;
  uint64_t receives_ = 0;
};

}  // namespace mrc::engine

#pragma once

#include <memory>
#include <vector>

#include "sim/core/fault_schedule.hpp"
#include "sim/core/mail_forwarder.hpp"
#include "sim/networks/mrc/nic_driver.hpp"

namespace mrc::sim {

// What one thread owns.
struct Operator {
  Medium::ThreadState local;
  Mailboxes<Packet>::ThreadMail& own;
  Ring<Packet> sent;
};

// The egress ports of all switches. No port affects another, so each runs a whole window at a time.
// A station is the ports of one switch that lead the same way, or else the NICs under one leaf.
class Switches {
 public:
  explicit Switches(NicPlan& plan);

  static uint32_t station(uint32_t switch_number, bool upward) {
    return 2 * switch_number + (upward ? 1 : 0);
  }
  uint32_t station_holding(fabric::PortId port) const {
    return station(topology_.switch_number(port.node), port.number >= topology_.downlinks(port.node.tier));
  }
  uint32_t nic_station(uint32_t leaf) const { return static_cast<uint32_t>(stations_.size()) + leaf; }
  Mailboxes<Packet>& mail() { return mail_; }
  const Mailboxes<Packet>& mail() const { return mail_; }

  void change(const LinkChange& change);
  Ticks next_event(uint32_t station) const { return std::min(mail_.earliest(station), own_events_[station]); }
  // All that arrives before `until` must have been posted.
  void run(uint32_t station, Ticks until, Operator& thread);

  // All processes call it alike, while no station runs.
  void pass_to_other_processes(Operator& thread);

  // Null until its station is first used.
  const Port* find_port(fabric::PortId port) const;

  // Adds the packets in flight, and the links.
  void finish(results::Results& results) const;

 private:
  struct alignas(64) Lane {
    uint32_t far_station;  // of the downward ports, if a switch is there
    uint16_t far_port;     // for a NIC, its plane
    uint16_t far_downlinks;
    Port port;
  };
  static_assert(sizeof(Lane) <= 192, "a full fabric has three million");

  struct Station {
    fabric::Node node;
    Lanes range;
    std::vector<Lane> lanes;
    std::vector<uint64_t> backlog;  // a bit for each lane with a queue
    Ring<LinkChange> changes;
    std::unique_ptr<fabric::Switch> real_switch;
    bool to_nics;
  };

  uint32_t process_of(uint32_t station) const;
  Station& equip(uint32_t number);
  template <bool kToNics>
  auto egress(const Lane& lane, Operator& thread);
  template <bool kToNics>
  Ticks run_lanes(uint32_t number, Ticks until, Operator& thread);
  template <bool kToNics>
  void run_station(uint32_t number, Ticks until, Operator& thread);
  void forward_real_bytes(Station& station, const Packet& packet) const;

  NicPlan& plan_;
  const fabric::Topology& topology_;
  std::vector<std::unique_ptr<Station>> stations_;  // each made on first use
  std::vector<Ticks> own_events_;                   // the next departure or change
  Mailboxes<Packet> mail_;
  MailForwarder<Packet> forwarder_;
};

}  // namespace mrc::sim

#pragma once

// The mapper's agent on one NIC. It sends probes, notes what becomes of them, and keeps the NIC's QPs to the
// denylist.

#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "protocol/engine/nic.hpp"
#include "sim/core/probing.hpp"
#include "sim/networks/mrc/paths.hpp"

namespace mrc::sim {

// The engine denies an EV for all of a NIC's QPs that share its profile, and a fault may lie on the way to
// only one peer. So each peer of a NIC gets another copy, and all NICs share the copies.
class ProfileCopies {
 public:
  engine::EvProfile::Pointer of(const engine::EvProfile::Pointer& original, size_t number);

 private:
  std::mutex mutex_;
  std::map<std::pair<const engine::EvProfile*, size_t>, engine::EvProfile::Pointer> copies_;
};

class Agent {
 public:
  Agent(World& world, const Paths& paths, ProfileCopies& copies, uint32_t nic, engine::Nic& engine);

  void deliver(const Note& note) { notes_.push_back(note); }
  Ticks next_note() const { return notes_.empty() ? kNoTicks : notes_.front().time; }
  // Reads the notes that are due, and calls send(loop, route, plane, tag) for each probe.
  template <class Send>
  void read_notes(Ticks now, Send send) {
    for (; next_note() <= now; notes_.pop_front()) {
      const Note& note = notes_.front();
      if (note.kind == Note::Kind::denylist) {
        follow(now, note.subject);
        continue;
      }
      const mapper::Round::Agent& own = *probing_.agent(note.subject, nic_);
      last_round_ = note.subject;
      const Route route = route_of(own.loop);
      for (unsigned left = own.probed; left != 0; left &= left - 1)
        send(own.loop, route, std::countr_zero(left), static_cast<uint32_t>(note.subject));
    }
  }

  void on_probe(Ticks now, uint32_t plane, uint32_t tag);
  // Of the transport's own packets.
  void on_priority_packet(Ticks now, uint32_t plane, uint32_t size);
  // Gives a new QP the profile by which its paths are denied.
  void adopt(Ticks now, uint32_t traffic, engine::QpConfig& config);

 private:
  struct Peer {
    engine::EvProfile::Pointer profile;
    std::vector<bool> denied;  // by EV, or empty
  };

  Route route_of(const mapper::Loop& loop) const;
  void report_congestion(Ticks now, uint32_t plane);
  void follow(Ticks now, uint64_t version);
  std::vector<bool> evs_to_deny(uint32_t peer, const engine::EvProfile& profile) const;
  void apply(Ticks now, uint32_t number, Peer& peer);

  Probing& probing_;
  uint32_t nic_;
  uint64_t last_round_ = 0;
  Ring<Note> notes_;
  const World& world_;
  const Paths& paths_;
  ProfileCopies& copies_;
  engine::Nic& engine_;
  uint64_t version_ = 0;
  // By number and by traffic, which may name paths of its own.
  std::map<std::pair<uint32_t, uint32_t>, Peer> peers_;
  // Priority traffic by plane, in the present span of time.
  Ticks span_end_{};
  uint32_t congesting_bytes_;
  std::array<uint32_t, engine::kMaxPlanes> priority_bytes_{};
};

}  // namespace mrc::sim

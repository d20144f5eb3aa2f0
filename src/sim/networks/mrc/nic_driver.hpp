#pragma once

#include <span>
#include <vector>

#include "protocol/engine/nic.hpp"
#include "sim/core/application.hpp"
#include "sim/core/fault_schedule.hpp"
#include "sim/networks/mrc/agent.hpp"
#include "sim/networks/mrc/medium.hpp"

namespace mrc::sim {

// What all the NIC drivers of a run have in common.
struct NicPlan {
  explicit NicPlan(World& shared_world);

  World& world;
  Paths paths;
  Medium medium;
  engine::NicConfig nic;
  engine::QpConfig qp;
  ProfileCopies profile_copies;
};

// One NIC: the driver between the protocol engine and its links.
class NicDriver final : private QueuePairs {
 public:
  NicDriver(NicPlan& plan, uint32_t nic);

  void deliver(const Note& note);
  void change(const LinkChange& change);
  // When it next has something to do, if no packet arrives.
  Ticks next_event() const { return wake_; }

  // Does all that is due before `until`. The packets that it sends are added to `sent`, each with the
  // time at which it reaches its leaf and, for a port, its plane.
  void run(std::span<const Packet> arrivals, Ticks until, Medium::ThreadState& local, Ring<Packet>& sent);

  // It fetches the headers of its arrivals this far ahead, and the caller those of the first ones.
  static constexpr ptrdiff_t kHeadersAhead = 6;
  // As Nic::prefetch.
  static constexpr unsigned kPrefetchDepths = engine::Nic::kPrefetchDepths + 1;
  void prefetch(unsigned depth) const;

  const Port& port(uint32_t plane) const { return ports_[plane]; }
  const Application& application() const { return application_; }

  void finish(Ticks now, results::Results& results);

 private:
  void create(Ticks now, const Spec& spec) override;
  void post(Ticks now, uint32_t qpn, uint32_t size, bool immediate) override;
  Totals destroy(Ticks now, uint32_t qpn) override;
  results::FlowReading read(Ticks now, uint32_t qpn, bool sends) const override;

  void attend_to_outside(Ticks now, Medium::ThreadState& local, Ring<Packet>& sent);
  bool agent_takes(Ticks now, const Packet& packet, Medium::ThreadState& local);
  [[gnu::always_inline]] inline void transmit(Ticks now, uint32_t plane, const Packet& packet,
                                              Medium::ThreadState& local, Ring<Packet>& sent);
  [[gnu::always_inline]] inline void receive(Ticks now, const Packet& packet, Medium::ThreadState& local);
  void complete(Ticks now, Tally& tally);
  [[gnu::always_inline]] inline Ticks send(Ticks now, Medium::ThreadState& local, Ring<Packet>& sent);
  void record_path_events(Tally& tally);
  Ticks next_from_outside() const;

  NicPlan& plan_;
  Ticks wake_ = kNoTicks;
  Ticks outside_ = kNoTicks;  // the next note or change
  Ticks first_free_{};        // of the ports
  uint32_t nic_;
  uint32_t planes_;
  std::unique_ptr<Agent> agent_;  // if there is a mapper
  std::vector<Port> ports_;       // never hold a packet: the engine is asked for one when a link is free
  std::array<Ticks, engine::kMaxPlanes> free_at_{};
  engine::Nic engine_;
  Application application_;
  Ring<LinkChange> changes_;
};

// Adds what waits there and, if details are wanted and it was used, its link.
void add_port(const World& world, fabric::PortId id, const Port& port, results::Results& results);

}  // namespace mrc::sim

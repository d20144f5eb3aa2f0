#pragma once

// The mapper's driver. It runs between windows, and tells the NICs' agents by notes when to probe and what to
// deny. Each note takes a trip across the fabric, so where the windows fall changes nothing. The mapper
// itself is the leader's, and each other process holds only its own agents' part of the rounds.

#include <deque>
#include <functional>

#include "fabric/mapper/denylist.hpp"
#include "fabric/mapper/mapper.hpp"
#include "sim/core/division.hpp"
#include "sim/core/links.hpp"
#include "sim/core/tally.hpp"

namespace mrc::sim {

struct ProbeTiming {
  explicit ProbeTiming(const scenario::Scenario& scenario);

  Ticks sent(uint64_t round_number) const { return round * static_cast<int64_t>(round_number + 1) + lead; }

  Ticks timeout;
  Ticks round;
  Ticks lead;  // of a note
  mapper::Pace pace;
};

class Probing {
 public:
  using Deliver = std::function<void(const Note&)>;

  Probing(const scenario::Scenario& scenario, const Links& links, mpi::Communicator& processes);

  Ticks next() const { return std::min(next_plan(), next_verdict()); }
  // Does all that is due up to and including `now`, which every NIC must have reached. All processes call
  // these two alike.
  void advance(Ticks now, const Deliver& deliver);
  results::Mapping finish(Ticks now);

  // For the agents. Each writes only its own part of a round, and only until the round's timeout.
  const ProbeTiming& timing() const { return timing_; }
  // Null if nobody probes in that round.
  mapper::Round::Agent* agent(uint64_t number, uint32_t nic) {
    std::vector<mapper::Round::Agent>& agents = round(number).agents;
    return agents.empty() ? nullptr : &agents[nic - division_.own_nics().first];
  }
  const mapper::Denylist& denylist(uint64_t version) const { return denylists_[version - first_version_]; }

 private:
  mapper::Round& round(uint64_t number) { return rounds_[number % rounds_.size()]; }
  Ticks next_plan() const { return timing_.sent(planned_) - timing_.lead; }
  Ticks next_verdict() const { return timing_.sent(judged_) + timing_.timeout; }
  void plan(const Deliver& deliver);
  void judge(const Deliver& deliver);
  void share_out(mapper::Round& round);
  void call_in(mapper::Round& round);
  std::optional<std::vector<mapper::Suspect>> news_to_deny();
  void count_load(const mapper::Round& round);
  double busiest_share() const;

  const scenario::Scenario& scenario_;
  const fabric::Topology& topology_;
  const Links& links_;
  mpi::Communicator& processes_;
  Division division_;
  ProbeTiming timing_;
  std::optional<mapper::Mapper> mapper_;
  std::vector<mapper::Round> rounds_;
  uint64_t planned_ = 0;
  uint64_t judged_ = 0;
  std::vector<fabric::Element> denied_;
  std::deque<mapper::Denylist> denylists_;  // those that some agent may still go by
  uint64_t first_version_ = 0;
  std::vector<uint32_t> probes_carried_;  // by link of a plane, and then by plane
};

}  // namespace mrc::sim

#pragma once

// Finds faulty links and switches from probes that loop back to their senders. It has no I/O and no clock.
// A driver asks it to plan each round, sends the probes, notes which return, and hands the round back.

#include <memory>
#include <vector>

#include "fabric/mapper/inquiry.hpp"

namespace mrc::mapper {

// A bit for each plane.
using Planes = uint32_t;

struct Round {
  struct Agent {
    Loop loop;
    Planes probed = 0;
    // The driver fills these in.
    Planes returned = 0;
    Planes congested = 0;  // where a priority queue may have overflowed, or held a probe past its time
  };

  uint64_t number = 0;
  std::vector<Agent> agents;  // as Mapper::agents lists them, or none if nobody probes
};

// The rounds in which the probes under one leaf of one plane counted, rather than being set aside.
struct Hearing {
  fabric::Node leaf;
  uint64_t rounds = 0;
};

class Mapper {
 public:
  // `agents`: the NICs that probe, in rising order; by default all. Throws BadInput as Loops does.
  Mapper(const fabric::Topology& topology, const Pace& pace, std::vector<uint32_t> agents = {});
  Mapper(const Mapper&) = delete;
  Mapper& operator=(const Mapper&) = delete;

  const std::vector<uint32_t>& agents() const { return agents_; }
  uint64_t links_covered() const { return uint64_t{parts_.links_covered()} * topology_.planes(); }
  // Of a survey, at most. Before that, a clean verdict says little.
  uint64_t rounds_to_name_the_dead() const { return uint64_t{4} * loops_.cycle(); }

  // Plans the next round, in the storage of an old one. Any number may be under way.
  void plan(Round& round);
  // Rounds come back in order, each once its probes have had their time. Returns whether any part was
  // named or cleared.
  bool judge(const Round& round, Time now);
  // Weighs what is still waiting, for a last verdict.
  void conclude(Time now);

  // Likeliest first. A NIC or the whole fabric is named if it is at fault in every plane.
  std::vector<Suspect> suspects() const;
  // The best guesses for repeated losses that cannot be pinned on one part yet.
  std::vector<fabric::Element> doubts() const;
  const std::vector<Suspect>& lifted() const { return lifted_; }  // the latest, oldest first
  Totals totals() const;
  Hearing least_heard() const;
  // Of an element within one plane: whether probes have crossed it for as long as a survey takes, and none
  // of the unplaced losses did.
  bool vouches_for(const fabric::Element& element) const;

 private:
  bool weigh(Inquiry& inquiry, Time now);
  Hearing least_heard(uint32_t plane) const;

  fabric::Topology topology_;
  Pace pace_;
  std::vector<uint32_t> agents_;
  Loops loops_;
  Parts parts_;
  std::vector<Inquiry> inquiries_;  // by plane
  std::vector<Suspect> lifted_;
  Totals totals_;
  uint64_t planned_ = 0;
  std::vector<uint64_t> heard_;  // rounds, by leaf and then by plane
  std::vector<Planes> counted_;  // by agent
  std::vector<Loop> returned_;
  std::vector<Loop> lost_;
};

}  // namespace mrc::mapper

#pragma once

// The sequential test of one plane: when to name a part as faulty, when to clear it, and where to look
// harder.

#include <map>
#include <vector>

#include "fabric/mapper/explanation.hpp"
#include "fabric/mapper/suspect.hpp"

namespace mrc::mapper {

// In rounds, of which the budget allows one every round_time().
struct Pace {
  uint32_t sweep = 4;     // from one routine probe of a link to the next; those between are for following up
  uint64_t survey = 256;  // at the start, in all of which every link is probed
  uint32_t hold = 12;     // for which a repaired part must be clean; it doubles with each relapse
};

class Inquiry {
 public:
  Inquiry(const Parts& parts, uint32_t plane, const Pace& pace);

  // A plane without a recent loss need not be told of rounds without any.
  bool is_open() const { return !evidence_.losses().empty() || !named_.empty(); }
  void record(uint64_t round, std::span<const Loop> returned, std::vector<Loop>& lost);
  // Weighing is costly, so it waits the longer, the more there is to weigh and the less of it is news.
  bool is_due(uint64_t round) const;
  // Returns whether any part was named or cleared. The cleared are added to `lifted`.
  bool weigh(uint64_t round, Time now, std::vector<Suspect>& lifted);

  bool follows_up(uint32_t leaf, uint64_t round) const { return round < follow_until_[leaf]; }
  void add_suspects(std::vector<Suspect>& suspects) const;
  const std::vector<fabric::Element>& doubts() const { return doubts_; }
  // The remembered losses that crossed no suspect, as of the last weighing.
  const std::vector<Loop>& unplaced() const { return unplaced_; }

 private:
  struct Named {
    Suspect suspect;
    uint64_t last_bad = 0;  // a round
    uint32_t passes = 0;    // when its latest episode ended
  };
  // All the episodes of one part.
  struct Record {
    Episode latest;
    Support support;  // of the latest
    double gain = 0;
    double losses = 0;
    uint32_t rounds = 0;
    uint64_t last = 0;
  };
  struct Relapses {
    uint32_t count = 0;
    uint64_t cleared = 0;  // a round
  };

  template <class Predicate>
  bool crosses(const Loop& loop, Predicate wanted) const;
  bool crosses_named(const Loop& loop) const;
  void follow_up(const Loss& loss);
  void forget_old(uint64_t round);
  static std::map<Part, Record> records_of(const Explanation& explanation);
  bool is_over(Part part, const Record& record, uint64_t round) const;
  std::vector<Part> confirm(Explanation& explanation, uint64_t round);
  void update(Part part, const Record& record, Named& named) const;
  void clear(Part part, uint64_t round);

  const Parts& parts_;
  uint32_t plane_;
  uint32_t hold_;
  uint64_t memory_;  // in rounds
  Evidence evidence_;
  std::vector<Episode> episodes_;
  std::map<Part, Named> named_;
  std::vector<fabric::Element> doubts_;
  std::vector<Loop> unplaced_;
  std::map<Part, Relapses> relapses_;
  std::vector<uint64_t> follow_until_;  // by leaf
  uint64_t weighed_ = 0;                // a round
  uint64_t rounds_recorded_ = 0;
  bool has_news_ = false;
};

}  // namespace mrc::mapper

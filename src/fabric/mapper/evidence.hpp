#pragma once

// What the probes of one plane have shown lately. Only losses are kept one by one. Of the probes that came
// back, the likelihood of any set of faults needs no more than how often they crossed each part.

#include <span>
#include <vector>

#include "fabric/mapper/parts.hpp"

namespace mrc::mapper {

struct Loss {
  uint64_t round;
  Loop loop;
};

// One part's share in one loss.
struct Sighting {
  uint64_t round;
  Part part;
  uint32_t loss;       // its position in Evidence::losses
  uint32_t crossings;  // 1 or 2
  // Evidence::passes of the part, on either side of that round.
  uint32_t passes_before;
  uint32_t passes_after;
};

class Evidence {
 public:
  explicit Evidence(const Parts& parts) : parts_(parts) {}

  void count(uint64_t round, std::span<const Loop> returned, std::span<const Loop> lost);
  // Takes out the losses for which it returns true.
  template <class Predicate>
  void forget(Predicate should_go) {
    std::vector<bool> goes;
    goes.reserve(losses_.size());
    for (const Loss& loss : losses_) goes.push_back(should_go(loss));
    erase(goes);
  }

  // Crossings by probes that came back. It wraps, and only differences mean anything.
  uint32_t passes(Part part) const { return passes_.empty() ? 0 : passes_[part]; }
  const std::vector<Loss>& losses() const { return losses_; }
  // In order of part, and then of round. Valid until the next change.
  std::span<const Sighting> sightings();

 private:
  void erase(const std::vector<bool>& goes);

  const Parts& parts_;
  std::vector<uint32_t> passes_;
  std::vector<Loss> losses_;
  std::vector<Sighting> sightings_;
  size_t sorted_ = 0;
};

}  // namespace mrc::mapper

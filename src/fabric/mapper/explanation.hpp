#pragma once

// A set of faults that accounts for one plane's losses, and the search for the likeliest such set.
//
// The model: a healthy loop loses a probe in a million. In an episode, a part drops each packet that
// crosses it with some chance, independently of all else. A set's score is its log-likelihood ratio
// against no fault at all, less the log of the prior odds against each of its episodes.

#include <span>
#include <vector>

#include "fabric/mapper/evidence.hpp"

namespace mrc::mapper {

struct Episode {
  Part part = 0;
  uint64_t first = 0;  // rounds
  uint64_t last = 0;
  double hazard = 0;  // of one crossing: -log(1 - its loss rate)
};

// What the evidence says of an episode, given the others.
struct Support {
  double gain = 0;      // in log-likelihood
  double losses = 0;    // those that are expected to be its own
  uint32_t rounds = 0;  // with a loss that is likely its own
  uint32_t passes = 0;
  uint32_t passes_since = 0;
  double recovery = 0;  // how much likelier the rounds since are if it has ended, as a logarithm
};

class Explanation {
 public:
  // Starts from an earlier explanation's episodes. The evidence must not change while this lives.
  Explanation(const Parts& parts, Evidence& evidence, std::span<const Episode> start);

  // Adds, refits and drops episodes for as long as that raises the score.
  void improve();
  // Searches for the best explanation that does without a part, and returns by how much this one beats it.
  // If that is negative, this becomes the other.
  double challenge(Part part);

  const std::vector<Episode>& episodes() const { return state_.episodes; }
  Support support(const Episode& episode) const;

 private:
  using Sightings = std::span<const Sighting>;

  struct State {
    std::vector<Episode> episodes;
    std::vector<double> survival;  // for each loss, the chance that it had of coming back
    double score = 0;
  };
  struct Fit {
    Episode episode;
    double profit = 0;  // its gain less its cost
  };

  Sightings sightings_of(Part part) const;
  Sightings sightings_in(const Episode& episode) const;
  double cost(Part part) const;
  double gain(Sightings sightings, double hazard) const;
  Sightings likeliest_span(Sightings all) const;
  double likeliest_hazard(Sightings sightings) const;
  Fit fit(Part part) const;

  void scale_survival(const Episode& episode, double sign);
  void add(const Episode& episode);
  void remove(size_t position);
  void refit();
  bool extend(std::span<const Part> candidates);

  const Parts& parts_;
  const Evidence& evidence_;
  Sightings sightings_;
  double cost_;
  State state_;
};

}  // namespace mrc::mapper

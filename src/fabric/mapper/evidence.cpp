#include "fabric/mapper/evidence.hpp"

#include <algorithm>

namespace mrc::mapper {

void Evidence::count(uint64_t round, std::span<const Loop> returned, std::span<const Loop> lost) {
  passes_.resize(parts_.count());
  const size_t first = sightings_.size();
  for (const Loop& loop : lost) {
    parts_.for_each(loop, [&](Part part, uint32_t crossings) {
      sightings_.push_back({round, part, static_cast<uint32_t>(losses_.size()), crossings, passes_[part]});
    });
    losses_.push_back({round, loop});
  }
  for (const Loop& loop : returned)
    parts_.for_each(loop, [&](Part part, uint32_t crossings) { passes_[part] += crossings; });
  for (Sighting& sighting : std::span{sightings_}.subspan(first))
    sighting.passes_after = passes_[sighting.part];
}

void Evidence::erase(const std::vector<bool>& goes) {
  std::vector<uint32_t> moved_to(losses_.size());
  uint32_t kept = 0;
  for (size_t at = 0; at < losses_.size(); ++at) {
    moved_to[at] = kept;
    if (!goes[at]) losses_[kept++] = losses_[at];
  }
  if (kept == losses_.size()) return;
  losses_.resize(kept);
  sightings();
  std::erase_if(sightings_, [&](const Sighting& sighting) { return goes[sighting.loss]; });
  for (Sighting& sighting : sightings_) sighting.loss = moved_to[sighting.loss];
  sorted_ = sightings_.size();
}

std::span<const Sighting> Evidence::sightings() {
  const auto in_order = [](const Sighting& a, const Sighting& b) {
    return a.part != b.part ? a.part < b.part : a.loss < b.loss;
  };
  const auto fresh = sightings_.begin() + static_cast<ptrdiff_t>(sorted_);
  std::sort(fresh, sightings_.end(), in_order);
  std::inplace_merge(sightings_.begin(), fresh, sightings_.end(), in_order);
  sorted_ = sightings_.size();
  return sightings_;
}

}  // namespace mrc::mapper

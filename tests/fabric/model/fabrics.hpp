#pragma once

// Topologies and helpers that the fabric tests share.

#include <string>
#include <vector>

#include "base/core/random.hpp"
#include "fabric/model/element.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric::test {

inline const Shape kLab{.nics = 4, .planes = 8, .nics_per_leaf = 2, .uplinks = 4, .links_per_optic = 2};
inline const Shape kBundled{.nics = 7, .planes = 2, .nics_per_leaf = 3, .uplinks = 8, .bundle = 4};
inline const Shape kThreeTiers{.nics = 128, .tiers = 3};
inline const Shape kFullTwoTiers{.nics = 131072};
inline const Shape kFullThreeTiers{.nics = 65536, .tiers = 3};

// Small, and rarely full or made of powers of two.
inline Topology random_topology(uint64_t seed) {
  Random random(seed);
  const auto up_to = [&](uint32_t most) { return 1 + random.below(most); };
  Shape shape{.nics = up_to(40), .tiers = 1 + up_to(2), .nics_per_leaf = up_to(6), .bundle = up_to(3)};
  shape.uplinks = up_to(3) * shape.bundle;
  shape.links_per_optic = up_to(4);
  if (shape.tiers == 2) {
    shape.planes = up_to(Topology::kMaxPlanes);
  } else {
    shape.leaves_per_pod = up_to(4);
    shape.core_bundle = up_to(3);
    shape.spine_uplinks = up_to(3) * *shape.core_bundle;
  }
  return Topology{shape};
}

inline std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

inline std::string names_of(const std::vector<Node>& nodes, size_t first = 0) {
  std::vector<std::string> names;
  for (size_t at = first; at < nodes.size(); ++at) names.push_back(to_string(nodes[at]));
  return joined(names);
}

template <class Work>
std::string refusal(Work work) {
  try {
    work();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace mrc::fabric::test

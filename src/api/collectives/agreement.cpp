#include "api/collectives/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "api/collectives/peer.hpp"

namespace mrc::group {

std::string describe(const Signature& signature, std::span<const int> labels) {
  std::string text(kKindNames[static_cast<size_t>(signature.kind)]);
  if (reduces(signature.kind))
    text += fmt::format(" ({})", kReductionNames[static_cast<size_t>(signature.reduction)]);
  if (signature.kind == Kind::all_to_all) {
    text += fmt::format(" of {}", kTypeNames[static_cast<size_t>(signature.type)]);
  } else if (signature.kind != Kind::barrier) {
    text += " of " + describe_elements(signature.count, signature.type);
  }
  return has_root(signature.kind) ? text + " with root " + name_rank(signature.root, labels) : text;
}

void require_agreement(std::span<const Signature> by_rank, std::span<const int> labels) {
  if (std::all_of(by_rank.begin(), by_rank.end(), [&](const auto& other) { return other == by_rank[0]; }))
    return;
  std::vector<std::vector<uint32_t>> camps;
  for (uint32_t rank = 0; rank < by_rank.size(); ++rank) {
    const auto camp = std::find_if(camps.begin(), camps.end(),
                                   [&](const auto& ranks) { return by_rank[ranks[0]] == by_rank[rank]; });
    (camp != camps.end() ? *camp : camps.emplace_back()).push_back(rank);
  }
  const auto describe_camp = [&](const std::vector<uint32_t>& ranks) {
    return fmt::format("{} called {}", name_ranks(ranks, labels), describe(by_rank[ranks[0]], labels));
  };
  const auto largest = std::max_element(camps.begin(), camps.end(),
                                        [](const auto& a, const auto& b) { return a.size() < b.size(); });
  const std::string majority = describe_camp(*largest);
  camps.erase(largest);
  constexpr size_t kMaxCampsNamed = 4;
  std::string text = "mismatched calls: ";
  for (size_t at = 0; at < std::min(camps.size(), kMaxCampsNamed); ++at)
    text += describe_camp(camps[at]) + ", ";
  throw Error(text + "but " + majority);
}

}  // namespace mrc::group

#include "sim/core/links.hpp"

#include <fmt/core.h>

#include "sim/core/arrival.hpp"

namespace mrc::sim {

using fabric::Tier;

Links::Links(const fabric::FabricConfig& config, uint64_t seed) : topology_(config.topology), seed_(seed) {
  for (const Tier lower : {Tier::nic, Tier::leaf, Tier::spine}) {
    const Tier upper = above(lower);
    settings_[static_cast<size_t>(lower)][1] = port_settings(config, lower, upper);
    settings_[static_cast<size_t>(upper)][0] = port_settings(config, upper, lower);
    if (topology_.count(upper) == 0) continue;
    if (settings(lower, true).rate == fabric::kUnlimitedRate)
      throw BadInput("a simulated link cannot be unlimited; give [fabric] a link_rate such as \"100Gb/s\"");
    if (topology_.ports(upper) > kMaxPorts) {
      throw BadInput(
          fmt::format("a switch would have {} ports, and a simulated one can have {}; lower bundle",
                      topology_.ports(upper), kMaxPorts));
    }
  }
  near_trip_ = lookahead(Tier::nic, true) + lookahead(Tier::leaf, false);
  far_trip_ = near_trip_;
  if (topology_.spines() > 0) far_trip_ += lookahead(Tier::leaf, true) + lookahead(Tier::spine, false);
}

uint64_t Links::seed(fabric::PortId port) const { return hash_seed(port.node, ~seed_) + port.number; }

Ticks Links::lookahead(Tier tier, bool upward) const {
  constexpr double kSmallestFrame = 60;
  const fabric::PortSettings& port = settings(tier, upward);
  const double sending = (kSmallestFrame + port.overhead) * 8e12 / port.rate;
  return port.delay + Ticks{static_cast<int64_t>(sending) - 1};  // a port rounds down
}

}  // namespace mrc::sim

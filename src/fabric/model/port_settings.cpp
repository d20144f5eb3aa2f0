// What a fabric's configuration means for each of its ports.

#include <algorithm>

#include "fabric/model/config.hpp"

namespace mrc::fabric {
namespace {

constexpr uint32_t kAcknowledgementSize = 160;

// With trimming a full queue costs little, so one round trip of buffer is enough. Without, UET advises five.
constexpr double kRoundTripsWithoutTrimming = 5;
constexpr double kEcnMinShare = 0.2;
constexpr double kEcnMaxShare = 0.8;
constexpr uint32_t kFewestFrames = 8;
constexpr uint32_t kLeastControlBuffer = 1 << 20;

uint32_t frame_size(const FabricConfig& config, const FabricDefaults& defaults) {
  return config.mtu.value_or(defaults.mtu) + kHeadersSize;
}

Duration hop_delay(const FabricConfig& config, Tier from, Tier to, const FabricDefaults& defaults) {
  const Tier lower = std::min(from, to);
  return config.delay_above(lower).value_or(defaults.link_delay) +
         (lower == Tier::nic ? config.nic_delay : 0ns) +
         (to == Tier::nic ? 0ns : config.switch_delay.at(static_cast<size_t>(below(to))));
}

void size_queues(const FabricConfig& config, const FabricDefaults& defaults, PortSettings& settings) {
  const auto bytes = [](double size) {
    return static_cast<uint32_t>(std::min<double>(size, kLargestBuffer));
  };
  const double round_trip = settings.rate == kUnlimitedRate
                                ? kLargestBuffer
                                : settings.rate / 8 * to_seconds(base_round_trip(config, defaults));
  const double round_trips = config.trimming ? 1 : kRoundTripsWithoutTrimming;

  // Sizes that are not given follow those that are, except that a low threshold shrinks no buffer.
  double unit = std::max<double>(round_trip, kFewestFrames * frame_size(config, defaults));
  unit = std::max(
      unit, config.ecn_max ? *config.ecn_max / kEcnMaxShare : config.ecn_min.value_or(0) / kEcnMinShare);
  settings.buffer = config.buffer.value_or(bytes(unit * round_trips));
  if (config.buffer) unit = *config.buffer / round_trips;
  settings.ecn_max =
      config.ecn_max.value_or(std::max(bytes(unit * kEcnMaxShare), config.ecn_min.value_or(0)));
  settings.ecn_min = config.ecn_min.value_or(bytes(settings.ecn_max * (kEcnMinShare / kEcnMaxShare)));
  settings.control_buffer = config.control_buffer.value_or(std::max(settings.buffer, kLeastControlBuffer));
}

}  // namespace

std::optional<double> FabricConfig::rate_above(Tier lower) const {
  if (lower >= Tier::spine && core_rate) return core_rate;
  return lower >= Tier::leaf && uplink_rate ? uplink_rate : link_rate;
}

std::optional<Duration> FabricConfig::delay_above(Tier lower) const {
  if (lower >= Tier::spine && core_delay) return core_delay;
  return lower >= Tier::leaf && uplink_delay ? uplink_delay : link_delay;
}

// Each way, the path has one link up and one down at each level.
Duration base_round_trip(const FabricConfig& config, const FabricDefaults& defaults) {
  const double bits = 8.0 * (frame_size(config, defaults) + kAcknowledgementSize);
  double sending = 0;
  Duration delay = defaults.host_delay;
  for (const Tier lower : {Tier::nic, Tier::leaf, Tier::spine}) {
    const Tier upper = above(lower);
    if (config.topology.count(upper) == 0) break;
    sending += 2 * bits / config.rate_above(lower).value_or(defaults.link_rate);
    delay += 2 * (hop_delay(config, lower, upper, defaults) + hop_delay(config, upper, lower, defaults));
  }
  return scaled(1s, sending) + delay;
}

PortSettings port_settings(const FabricConfig& config, Tier from, Tier to, const FabricDefaults& defaults) {
  PortSettings settings{.rate = config.rate_above(std::min(from, to)).value_or(defaults.link_rate),
                        .delay = hop_delay(config, from, to, defaults),
                        .ecn = config.ecn,
                        .ecn_on_last_hop = config.ecn_on_last_hop,
                        .trimming = config.trimming};
  size_queues(config, defaults, settings);
  return settings;
}

PortSettings port_settings(const FabricConfig& config, const FabricDefaults& defaults) {
  return port_settings(config, Tier::leaf, Tier::nic, defaults);
}

double nic_rate(const FabricConfig& config, const FabricDefaults& defaults) {
  return config.link_rate.value_or(defaults.link_rate) * config.topology.planes();
}

}  // namespace mrc::fabric

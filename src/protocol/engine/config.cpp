#include "protocol/engine/config.hpp"

#include <fmt/core.h>

#include <bit>

namespace mrc::engine {
namespace {

void require_range(const char* name, int64_t value, int64_t low, int64_t high) {
  if (value < low || value > high)
    throw BadInput(fmt::format("{} is {}, but must be from {} to {}", name, value, low, high));
}

void require_ports(const EvProfile& profile, unsigned ports) {
  require_range("the EV profile's last plane", std::bit_width(profile.planes()) - 1, 0, ports - 1);
}

}  // namespace

NicConfig checked(NicConfig config) {
  require_range("the number of planes", config.ports, 1, kMaxPlanes);
  require_range("the burst", config.burst.packets, 1, 1024);
  require_range("the burst's time in ns", config.burst.time.count(), 0, Duration{10s}.count());
  require_range("the jitter in ns", config.jitter.count(), 0, Duration{1s}.count());
  require_range("the largest message", config.max_message_size, 0, kMaxMessageSize);
  if (!config.profile) config.profile = EvProfile::automatic(EvFormat::ecmp, config.ports);
  require_ports(*config.profile, config.ports);
  return config;
}

QpConfig checked(QpConfig config, const NicConfig& nic) {
  constexpr int64_t kMaxQueue = 1 << 20;
  require_range("the QP number", config.qpn, wire::kEndpointQpn + 1, wire::kMask24);
  require_range("the peer's QP number", config.peer_qpn, wire::kEndpointQpn + 1, wire::kMask24);
  require_range("the first PSN", value(config.first_sent_psn), 0, wire::kMask24);
  require_range("the peer's first PSN", value(config.first_received_psn), 0, wire::kMask24);
  require_range("the send queue's size", config.send_queue, 0, kMaxQueue);
  require_range("the receive queue's size", config.receive_queue, 0, kMaxQueue);
  if (!std::has_single_bit(config.mtu) || config.mtu < 256 || config.mtu > kMaxMtu) {
    throw BadInput(fmt::format("the MTU is {}, but must be 256, 512, 1024, 2048 or 4096", config.mtu));
  }
  require_range("the MPR", config.local.mpr, 1, 255);
  require_range("the peer's MPR", config.remote.mpr, 1, 255);
  require_range("the ACK timeout", config.retry.timeout, 0, 24);
  require_range("the linear retry count", config.retry.linear, 0, 7);
  require_range("the exponential retry count", config.retry.exponential, 0, RetryConfig::kForever);
  require_range("the RNR timer", config.rc.min_rnr_timer, 0, 31);
  require_range("the RNR retry count", config.rc.rnr_retry, 0, RcConfig::kRetryForever);

  if (!config.paths.profile) config.paths.profile = nic.profile;
  require_ports(config.profile(), nic.ports);
  require_range("the number of active EVs", config.paths.active, 1, PathConfig::kMaxEvs);
  require_range("the number of spare EVs", config.paths.spares, 0, PathConfig::kMaxEvs - config.paths.active);
  if (config.paths.locator_bytes != 2 && config.paths.locator_bytes != 4) {
    throw BadInput("the SRv6 locator block must have 2 or 4 bytes");
  }

  require_range("the base RTT in ns", config.congestion.base_rtt.count(), 1, Duration{10s}.count());
  require_range("the largest window", config.congestion.max_window, 1, std::numeric_limits<int32_t>::max());
  if (!(config.congestion.line_rate >= 0 && config.congestion.line_rate <= 1e15)) {
    throw BadInput("the line rate must be from 0 (measure it) to 1 Pb/s");
  }
  if (const auto& nscc = config.congestion.parameters) {
    if (config.congestion.line_rate == 0)
      throw BadInput("NSCC parameters need a line rate, as measuring replaces them");
    require_range("NSCC's base RTT in ns", nscc->base_rtt.count(), 1, Duration{10s}.count());
    require_range("NSCC's target delay in ns", nscc->target_delay.count(), 1, Duration{10s}.count());
  }
  return config;
}

}  // namespace mrc::engine

#include "host/datapath.hpp"

#include <fmt/core.h>

#include <numeric>

#include "host/clock.hpp"
#include "host/secret.hpp"

namespace mrc::host {
namespace {

// Half a scheduler's time slice: a window then lasts for a whole one.
constexpr Duration kJitter = 1500us;
// A burst holds up its plane for this long at most.
constexpr Duration kBurstTime = 500us;
// A SACK costs two system calls, so one for each full burst is enough.
constexpr uint32_t kSackThreshold = 60'000;
// For a program that spins, and so never sleeps on the netlink socket.
constexpr Duration kCarrierInterval = 1ms;

const DeviceOptions& checked(const DeviceOptions& options) {
  constexpr size_t kMinBuffer = 16384;
  constexpr size_t kMaxBuffer = size_t{512} << 20;
  if (options.burst > kMaxBurst)
    throw BadInput(fmt::format("the burst is {}, but can be at most {}", options.burst, kMaxBurst));
  if (options.receive_buffer_bytes < kMinBuffer || options.receive_buffer_bytes > kMaxBuffer) {
    throw BadInput(fmt::format("the receive buffer is {} bytes, but must be from 16 KiB to 512 MiB",
                               options.receive_buffer_bytes));
  }
  for (const uint8_t dscp : {options.data_dscp, options.control_dscp}) {
    if (dscp > 63) throw BadInput(fmt::format("DSCP {} does not exist: the last is 63", dscp));
    if (wire::DscpMap{}.trim(dscp) != wire::Trim::none)
      throw BadInput(fmt::format("DSCP {} marks trimmed packets", dscp));
  }
  return options;
}

transport::NicConfig nic_config(const DeviceOptions& options, transport::EvProfile::Pointer profile) {
  const transport::BurstLimit automatic{
      .packets = kMaxBurst, .bytes = SendBatch::kMaxRunBytes, .time = kBurstTime};
  return {.ports = static_cast<unsigned>(options.planes.size()),
          .seed = secret_number<uint64_t>(),
          .profile = std::move(profile),
          .burst = options.burst == 0 ? automatic : transport::BurstLimit{.packets = options.burst},
          .jitter = kJitter,
          .sack_threshold = kSackThreshold};
}

}  // namespace

Datapath::Datapath(const DeviceOptions& options)
    : planes_(find_planes(checked(options).planes)),
      receiver_(planes_, options, peers_),
      sender_(planes_, options, peers_),
      nic_(nic_config(options, sender_.profile())) {
  for (unsigned plane = 0; plane < planes_.size(); ++plane)
    nic_.set_port_up(monotonic_now(), plane, planes_[plane].carrier);
}

unsigned Datapath::receive(Time now) {
  if (now >= next_carrier_check_) check_carrier(now);
  const unsigned packets = receiver_.receive(now, nic_);
  if (now >= nic_.deadline()) nic_.on_deadline(now);
  return packets;
}

void Datapath::check_carrier(Time now) {
  next_carrier_check_ = now + kCarrierInterval;
  carrier_.poll([&](unsigned interface_index, bool carrier) {
    for (unsigned plane = 0; plane < planes_.size(); ++plane) {
      if (planes_[plane].interface_index != interface_index) continue;
      planes_[plane].carrier = carrier;
      nic_.set_port_up(now, plane, carrier);
    }
  });
}

DeviceStatistics Datapath::statistics() const {
  const transport::Counters& counters = nic_.counters();
  DeviceStatistics statistics{
      .stray = std::accumulate(counters.drops.begin(), counters.drops.end(), uint64_t{0}),
      .duplicates = counters.duplicates,
      .probes = counters.tail_probes + counters.path_probes + counters.reverse_probes,
      .timeouts = counters.timeouts};
  for (const LocalPlane& plane : planes_) {
    const uint64_t lost = counters.lost_by_plane[statistics.planes.size()];
    statistics.planes.push_back({.address = to_string(plane.ip),
                                 .interface = plane.interface,
                                 .carrier = plane.carrier,
                                 .lost = lost});
  }
  sender_.add_statistics(statistics);
  receiver_.add_statistics(statistics);
  return statistics;
}

}  // namespace mrc::host

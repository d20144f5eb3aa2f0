#include "tools/lab/switch_network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/units.hpp"
#include "device/links/frames/frame_port.hpp"
#include "fabric/model/frame_class.hpp"
#include "fabric/plan/node_plan.hpp"
#include "protocol/wire/switching.hpp"

namespace mrc::lab {
namespace {

using fabric::PortId;
using fabric::Tier;

constexpr uint64_t kMaxLinks = 1 << 17;

// A software sender keeps milliseconds of its rate in flight. Alone, it queues them at its own uplink.
// A switch's buffer lets the bursts of two senders collide unharmed, and overflows in an incast.
constexpr fabric::FabricDefaults kSoftwareDefaults{
    .link_rate = fabric::kUnlimitedRate, .link_delay = 0ns, .host_delay = 2ms};
// Long enough for a person to see.
constexpr fabric::FaultTimes kFaultTimes{.flap_period = 1s, .reboot = 2s};
constexpr Duration kShortestFlap = 100us;
constexpr double kSlowestLink = 100e3;
constexpr uint64_t kUplinkBuffers = 4;
constexpr uint64_t kMaxUplinkQueue = 64 << 20;

const fabric::Topology& checked(const fabric::Topology& topology) {
  if (topology.link_count() > kMaxLinks) {
    throw BadInput(fmt::format("the fabric has {} links, but a live one can have at most {}",
                               topology.link_count(), kMaxLinks));
  }
  return topology;
}

fabric::PortSettings without_limits(fabric::PortSettings settings) {
  settings.buffer = settings.control_buffer = UINT32_MAX;
  settings.ecn = settings.trimming = false;
  return settings;
}

void check_slowing(const fabric::FabricConfig& config, const fabric::Fault& fault) {
  for (const Tier lower : lower_tiers_of(config.topology, fault.where)) {
    const double rate = config.rate_above(lower).value_or(kSoftwareDefaults.link_rate);
    if (std::isinf(rate))
      throw BadInput("links without a rate cannot be slowed: give the fabric a link_rate");
    // A frame that has begun at a slower rate would hold its link long after the fault was healed.
    if (fault.speed * rate < kSlowestLink)
      throw BadInput(fmt::format("a live link cannot be slowed below {}", format_rate(kSlowestLink)));
  }
}

}  // namespace

void check_live_fault(const fabric::FabricConfig& config, const fabric::Fault& fault) {
  if (fault.kind == fabric::FaultKind::slow) check_slowing(config, fault);
  if (fault.period.value_or(kNever) < kShortestFlap ||
      (!fault.period && fault.down_for.value_or(kNever) < kShortestFlap / 2))
    throw BadInput(
        fmt::format("a live link cannot flap more often than every {}", format_duration(kShortestFlap)));
}

struct SwitchNetwork::Handler {
  SwitchNetwork& network;
  uint32_t lane;

  static uint32_t size(PooledFrame frame) { return frame.size; }
  bool is_control(PooledFrame frame) const {
    return fabric::is_control_frame(frame.bytes(), network.config_.dscps);
  }
  bool mark(PooledFrame frame) const { return wire::mark_congestion(frame.bytes(), network.config_.dscps); }
  bool trim(PooledFrame& frame, wire::Trim where) const {
    const std::span<uint8_t> rest = wire::trim_frame(frame.bytes(), network.config_.dscps, where);
    if (!rest.empty()) frame.size = static_cast<uint16_t>(rest.size());
    return !rest.empty();
  }
  void deliver(PooledFrame frame, Time arrival) const {
    network.events_.push({arrival, network.next_order_++, frame, lane});
  }
  void drop(PooledFrame frame, fabric::PortDrop /*reason*/) const { network.pool_.release(frame); }
};

SwitchNetwork::SwitchNetwork(const fabric::FabricConfig& config, uint64_t seed, Edge& edge,
                             std::span<const fabric::SwitchTable> tables)
    : config_(config),
      topology_(checked(config_.topology)),
      edge_(edge),
      pool_(plan::link_mtu(config) + device::kLinkHeaderRoom),
      faults_(topology_, kFaultTimes) {
  for (const Tier lower : {Tier::nic, Tier::leaf, Tier::spine}) {
    const auto level = static_cast<size_t>(lower);
    upward_ports_.at(level) = port_settings(config, lower, above(lower), kSoftwareDefaults);
    downward_ports_.at(level) = port_settings(config, above(lower), lower, kSoftwareDefaults);
  }
  upward_ports_[0] = without_limits(upward_ports_[0]);
  for (uint32_t nic = 0; nic < topology_.nics(); ++nic) {
    for (uint32_t plane = 0; plane < topology_.planes(); ++plane)
      add_lane({{Tier::nic, static_cast<uint8_t>(plane), nic}}, seed);
  }
  for (uint32_t number = 0; number < topology_.switch_count(); ++number) {
    const fabric::Node node = topology_.switch_at(number);
    switches_.emplace_back(number < tables.size()
                               ? tables[number]
                               : make_switch_table(topology_, node, config.forwarding, seed));
    first_lanes_.push_back(static_cast<uint32_t>(lanes_.size()));
    for (uint32_t port = 0; port < topology_.ports(node.tier); ++port) add_lane({node, port}, seed);
  }
  for (const fabric::Fault& fault : config.faults) inject(fault);
}

void SwitchNetwork::add_lane(PortId from, uint64_t seed) {
  const auto tier = static_cast<size_t>(from.node.tier);
  const bool upward = from.number >= topology_.downlinks(from.node.tier);
  const fabric::PortSettings& settings = upward ? upward_ports_.at(tier) : downward_ports_.at(tier - 1);
  Lane lane{.port = {settings, topology_.is_last_hop(from), mix(seed) + lanes_.size()}};
  if (const std::optional<PortId> to = topology_.peer(from)) {
    lane.ends_at_nic = to->node.tier == Tier::nic;
    lane.target = lane.ends_at_nic ? lane_of(*to) : topology_.switch_number(to->node);
  } else {
    Handler handler{*this, 0};
    lane.port.set_condition(now_, {.carrier = false}, handler);
  }
  lanes_.push_back(std::move(lane));
}

uint32_t SwitchNetwork::lane_of(PortId from) const {
  if (from.node.tier == Tier::nic) return from.node.index * topology_.planes() + from.node.plane;
  return first_lanes_[topology_.switch_number(from.node)] + from.number;
}

void SwitchNetwork::advance(Time now) {
  for (Time next = deadline(); next <= now; next = deadline()) {
    if (next == next_fault_) {
      apply_due_faults();
      continue;
    }
    const Event event = events_.top();
    events_.pop();
    now_ = std::max(now_, event.time);
    if (event.frame.data != nullptr) {
      arrive(event.lane, event.frame);
    } else {
      depart(event.lane);
    }
  }
  now_ = std::max(now_, now);
}

bool SwitchNetwork::has_room(uint32_t nic_port) const {
  const fabric::Port<PooledFrame>& uplink = lanes_[nic_port].port;
  return uplink.data_bytes() + uplink.control_bytes() <=
         std::min(kUplinkBuffers * downward_ports_[0].buffer, kMaxUplinkQueue);
}

void SwitchNetwork::send(uint32_t nic_port, std::span<const uint8_t> frame) {
  Lane& uplink = lanes_[nic_port];
  ++uplink.edge_frames;
  uplink.edge_bytes += frame.size();
  const PooledFrame copy = pool_.copy(frame);
  if (copy.data != nullptr) {
    enqueue(nic_port, copy);
  } else {
    ++uplink.not_admitted;
  }
}

void SwitchNetwork::enqueue(uint32_t lane, PooledFrame frame) {
  Handler handler{*this, lane};
  lanes_[lane].port.enqueue(now_, frame, handler);
  plan_departure(lane);
}

void SwitchNetwork::depart(uint32_t lane) {
  Handler handler{*this, lane};
  lanes_[lane].departure_planned = false;
  lanes_[lane].port.drain(now_, handler);
  plan_departure(lane);
}

void SwitchNetwork::plan_departure(uint32_t lane) {
  const fabric::Port<PooledFrame>& port = lanes_[lane].port;
  if (!port.empty() && !std::exchange(lanes_[lane].departure_planned, true))
    events_.push({port.next_departure(), next_order_++, {}, lane});
}

void SwitchNetwork::arrive(uint32_t lane, PooledFrame frame) {
  edge_.on_arrival(now_, frame.bytes());
  Lane& crossed = lanes_[lane];
  if (!crossed.ends_at_nic) {
    const fabric::Verdict verdict = switches_[crossed.target].forward(frame.bytes());
    if (verdict.forwarded()) return enqueue(first_lanes_[crossed.target] + verdict.port, frame);
    if (verdict.drop != fabric::SwitchDrop::link_local) ++crossed.refused;
  } else if (edge_.hand_over(crossed.target, frame.bytes())) {
    ++crossed.edge_frames;
    crossed.edge_bytes += frame.size;
  } else {
    ++crossed.refused;
  }
  pool_.release(frame);
}

void SwitchNetwork::inject(fabric::Fault fault) {
  check_live_fault(config_, fault);
  const auto from_now = [this](Time time) { return time < kNever - now_ ? now_ + time : kNever; };
  fault.at = from_now(fault.at);
  fault.until = from_now(fault.until);
  faults_.inject(fault);
  update_conditions(fault.where);
  next_fault_ = faults_.next_change(now_);
}

std::vector<fabric::Fault> SwitchNetwork::heal(const fabric::Element& where) {
  std::vector<fabric::Fault> ended = faults_.heal(where, now_);
  for (const fabric::Fault& fault : ended) update_conditions(fault.where);
  next_fault_ = faults_.next_change(now_);
  return ended;
}

void SwitchNetwork::apply_due_faults() {
  now_ = next_fault_;
  for (const fabric::Element& element : faults_.changed(now_ - 1ns, now_)) update_conditions(element);
  forget_ended_faults();
  next_fault_ = faults_.next_change(now_);
}

// Or a lab that is given faults for days would grow, and look through all of them at every change.
void SwitchNetwork::forget_ended_faults() {
  const auto has_ended = [this](const fabric::Fault& fault) { return fault.until <= now_; };
  if (std::ranges::none_of(faults_.all(), has_ended)) return;
  fabric::Faults left(topology_, kFaultTimes);
  for (const fabric::Fault& fault : faults_.all()) {
    if (!has_ended(fault)) left.inject(fault);
  }
  faults_ = std::move(left);
}

void SwitchNetwork::update_conditions(const fabric::Element& element) {
  for (const PortId lower : links_of(topology_, element)) {
    for (const PortId from : {lower, topology_.peer(lower).value()}) {
      Handler handler{*this, lane_of(from)};
      fabric::Port<PooledFrame>& port = lanes_[handler.lane].port;
      const fabric::LinkCondition condition = faults_.condition(from, now_);
      const bool carrier_changes = condition.carrier != port.condition().carrier;
      port.set_condition(now_, condition, handler);
      if (carrier_changes && from.node.tier == Tier::nic) edge_.on_carrier(handler.lane, condition.carrier);
    }
  }
}

void SwitchNetwork::add_counters(uint32_t lane, LinkStatus& link) const {
  const Lane& from = lanes_[lane];
  ElementCounters counters{from.port.counters()};
  if (from.ends_at_nic) {
    counters.to_nics = from.edge_frames;
    counters.to_nics_bytes = from.edge_bytes;
    counters.undelivered = from.refused;
  } else {
    counters.from_nics = from.edge_frames;
    counters.from_nics_bytes = from.edge_bytes;
    counters.undelivered = from.not_admitted;
    counters.unroutable = from.refused;
  }
  link.counters += counters;
  const fabric::LinkCondition& condition = from.port.condition();
  link.condition = {link.condition.carrier && condition.carrier,
                    std::max(link.condition.drop_share, condition.drop_share),
                    std::min(link.condition.rate_factor, condition.rate_factor)};
}

FabricStatus SwitchNetwork::status() const {
  FabricStatus status{.topology = topology_, .now = now_, .faults = faults_.in_force(now_)};
  status.links.resize(topology_.link_count());
  for (size_t number = 0; number < status.links.size(); ++number) {
    const PortId lower = topology_.link_at(number);
    for (const PortId from : {lower, topology_.peer(lower).value()})
      add_counters(lane_of(from), status.links[number]);
  }
  return status;
}

}  // namespace mrc::lab

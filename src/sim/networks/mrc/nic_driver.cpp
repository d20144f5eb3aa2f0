#include "sim/networks/mrc/nic_driver.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/core/check.hpp"
#include "base/core/units.hpp"

namespace mrc::sim {
namespace {

using engine::port_bit;
using engine::PortMask;

constexpr uint32_t kKey = 1;
constexpr double kPsnWindowInRoundTrips = 8;
// The retry timer is the last resort, and must outlast any queue.
constexpr int64_t kAckTimeoutInRoundTrips = 1000;
constexpr uint32_t kDeepQueue = 1 << 20;

engine::NicConfig nic_config(const World& world) {
  const scenario::MrcSettings& settings = world.scenario.transport.mrc;
  return {.ports = world.topology.planes(),
          .burst = {.packets = settings.burst, .time = settings.burst_time},
          .jitter = settings.jitter,
          .sack_threshold = std::max(settings.sack_interval, 1U) - 1,
          .steer_by_ecn = settings.ecn_steering,
          .share_fate = settings.fate_sharing,
          .report_paths = world.options.details};
}

engine::QpConfig qp_config(const World& world) {
  const scenario::MrcSettings& settings = world.scenario.transport.mrc;
  const fabric::FabricConfig& fabric = world.scenario.fabric;
  const Duration round_trip = std::max(base_round_trip(fabric), Duration{1});
  const double rate = world.links.nic_rate();
  const double packets = rate / 8 * to_seconds(round_trip) / world.mtu;
  const double mpr = std::ceil(kPsnWindowInRoundTrips * packets / engine::kPsnsPerMpr);
  const uint64_t timeout =
      std::bit_width(static_cast<uint64_t>(kAckTimeoutInRoundTrips * round_trip / 1024ns));

  engine::QpConfig qp{.send_queue = kDeepQueue, .mtu = static_cast<uint16_t>(world.mtu)};
  qp.local.mpr = qp.remote.mpr = settings.mpr.value_or(std::clamp<double>(mpr, qp.local.mpr, 255));
  qp.retry = {.timeout = static_cast<uint8_t>(std::min<uint64_t>(timeout, 24)),
              .exponential = engine::RetryConfig::kForever,
              .stall_timeout_ms = static_cast<uint32_t>(
                  std::chrono::ceil<std::chrono::milliseconds>(world.scenario.transport.timeout).count())};
  qp.timestamps = settings.timestamps;
  qp.congestion = {.base_rtt = round_trip, .controller = settings.congestion, .trimming = fabric.trimming};
  if (settings.measure_rate) {
    qp.congestion.max_window = settings.window.value_or(qp.congestion.max_window);
  } else {
    qp.congestion.line_rate = rate;
    qp.congestion.window = settings.window.value_or(0);
  }
  return qp;
}

engine::NicConfig for_nic(const NicPlan& plan, uint32_t nic) {
  engine::NicConfig config = plan.nic;
  config.seed = mix(plan.world.scenario.seed) + nic;
  config.profile = plan.paths.nic_profile(nic);
  return config;
}

}  // namespace

NicPlan::NicPlan(World& shared_world)
    : world(shared_world), paths(world), medium(world, paths), nic(nic_config(world)), qp(qp_config(world)) {}

NicDriver::NicDriver(NicPlan& plan, uint32_t nic)
    : plan_(plan),
      nic_(nic),
      planes_(plan.world.topology.planes()),
      engine_(for_nic(plan, nic)),
      application_(plan.world, nic, *this) {
  engine_.regions().add({.size = workload::kLargestWrite, .key = kKey});
  ports_.reserve(planes_);
  for (uint32_t plane = 0; plane < planes_; ++plane) {
    const fabric::PortId port{{fabric::Tier::nic, static_cast<uint8_t>(plane), nic}};
    ports_.emplace_back(plan.world.links.settings(port), false, plan.world.links.seed(port));
  }
  if (plan.world.probing)
    agent_ = std::make_unique<Agent>(plan.world, plan.paths, plan.profile_copies, nic, engine_);
}

void NicDriver::deliver(const Note& note) {
  if (note.kind == Note::Kind::probe || note.kind == Note::Kind::denylist) {
    agent_->deliver(note);
  } else {
    application_.deliver(note);
  }
  outside_ = std::min(outside_, note.time);
  wake_ = std::min(wake_, outside_);
}

void NicDriver::change(const LinkChange& change) {
  changes_.push_back(change);
  outside_ = std::min(outside_, change.time);
  wake_ = std::min(wake_, outside_);
}

void NicDriver::prefetch(unsigned depth) const {
  if (depth == 0)
    return mrc::prefetch(this,
                         reinterpret_cast<const char*>(&application_) - reinterpret_cast<const char*>(this));
  if (depth == 1) mrc::prefetch(ports_.data(), ports_.size() * sizeof(Port));
  engine_.prefetch(depth - 1);
}

Ticks NicDriver::next_from_outside() const {
  return std::min({application_.next_note(), changes_.empty() ? kNoTicks : changes_.front().time,
                   agent_ ? agent_->next_note() : kNoTicks});
}

void NicDriver::run(std::span<const Packet> arrivals, Ticks until, Medium::ThreadState& local,
                    Ring<Packet>& sent) {
  for (auto next = arrivals.begin();;) {
    const Ticks now = next != arrivals.end() ? std::min(wake_, next->arrival.time()) : wake_;
    if (now >= until) return;
    if (now >= outside_) attend_to_outside(now, local, sent);
    for (; next != arrivals.end() && next->arrival.time() == now; ++next) {
      if (arrivals.end() - next > kHeadersAhead) plan_.medium.prefetch(next[kHeadersAhead]);
      if (agent_ && agent_takes(now, *next, local)) continue;
      receive(now, *next, local);
    }
    if (engine_.deadline() <= to_time(now)) engine_.on_deadline(to_time(now));
    if (engine_.has_completions()) complete(now, local.tally);
    const Ticks port_free = engine_.may_have_packets() ? send(now, local, sent) : kNoTicks;
    if (engine_.has_path_events()) record_path_events(local.tally);
    wake_ = std::min({port_free, outside_, std::max(to_ticks(engine_.deadline()), now)});
  }
}

void NicDriver::transmit(Ticks now, uint32_t plane, const Packet& packet, Medium::ThreadState& local,
                         Ring<Packet>& sent) {
  Egress link{plan_.medium, local, [&](const Packet& leaving, Ticks arrival) {
                Packet& copy = sent.extend();
                copy = leaving;
                copy.arrival = Arrival::at(arrival, plane);
              }};
  Port& port = ports_[plane];
  port.send_now(now, packet, link);
  free_at_[plane] = port.free_at();
}

bool NicDriver::agent_takes(Ticks now, const Packet& packet, Medium::ThreadState& local) {
  if (packet.has(Packet::kLoop)) {
    agent_->on_probe(now, packet.arrival.port(), plan_.medium.receive_probe(packet, local));
    return true;
  }
  if (packet.traffic_class >= wire::TrafficClass::trimmed)
    agent_->on_priority_packet(now, packet.arrival.port(), packet.size);
  return false;
}

void NicDriver::attend_to_outside(Ticks now, Medium::ThreadState& local, Ring<Packet>& sent) {
  Egress idle{plan_.medium, local, [](const Packet&, Ticks) {}};
  for (; !changes_.empty() && changes_.front().time <= now; changes_.pop_front()) {
    const LinkChange& change = changes_.front();
    ports_[change.port.node.plane].set_condition(now, change.condition, idle);
    engine_.set_port_up(to_time(now), change.port.node.plane, change.condition.carrier);
  }
  if (agent_) {
    // A probe follows whatever its port is sending.
    agent_->read_notes(now, [&](const mapper::Loop& loop, Route route, uint32_t plane, uint32_t tag) {
      if (ports_[plane].condition().carrier)
        transmit(now, plane, plan_.medium.launch_probe(now, loop, route, plane, tag, local), local, sent);
    });
  }
  application_.read_notes(now, local.tally);
  outside_ = next_from_outside();
}

void NicDriver::receive(Ticks now, const Packet& packet, Medium::ThreadState& local) {
  engine::Incoming& in = local.incoming;
  plan_.medium.receive(packet, nic_, in, local);
  const uint32_t placed = engine_.on_packet(to_time(now), in).size;

  Tally& tally = local.tally;
  const wire::Bth& bth = in.packet.bth;
  const uint64_t identity = uint64_t{bth.dqp} << 40 | uint64_t{value(bth.psn)} << 16 | packet.size;
  tally.digest += mix(packet.arrival.key() ^ identity ^ uint64_t{in.entropy} << 24) + (in.congested ? 1 : 0);
  tally.payload += placed;
  if (tally.series.enabled() && placed != 0)
    tally.series.on_delivery(now, in.port, plan_.world.traffic_of(plan_.world.flow_of(bth.dqp)), placed);
}

void NicDriver::complete(Ticks now, Tally& tally) {
  if (engine_.has_path_events()) record_path_events(tally);
  while (const std::optional<Completion> completion = engine_.poll_completion()) {
    const uint32_t qpn = completion->connection;
    if (completion->status == Status::retry_exceeded) {
      const Duration stall_timeout = plan_.qp.retry.stall_timeout_ms * 1ms;
      application_.on_failed(
          now, qpn,
          fmt::format("retry exceeded: nothing got through for {}, so no path to the peer works",
                      format_duration(stall_timeout)),
          tally);
    } else if (completion->status != Status::success) {
      application_.on_failed(now, qpn, describe(completion->status), tally);
    } else if (completion->kind == Completion::Kind::immediate) {
      engine_.post_receive(qpn, 0);
      application_.on_immediate(now, qpn, tally);
    } else {
      application_.on_written(now, qpn, tally);
    }
  }
  outside_ = next_from_outside();
}

// Returns when a port that the engine may be waiting for is free.
Ticks NicDriver::send(Ticks now, Medium::ThreadState& local, Ring<Packet>& sent) {
  if (now < first_free_) return first_free_;
  PortMask ready = 0;
  for (uint32_t plane = 0; plane < planes_; ++plane)
    ready |= static_cast<PortMask>(free_at_[plane] <= now) << plane;
  for (engine::Outgoing& out = local.outgoing; ready != 0 && engine_.next_packet(to_time(now), ready, out);) {
    transmit(now, out.port, plan_.medium.launch(now, nic_, out, local), local, sent);
    ready &= ~port_bit(out.port);
    if (out.packet.bth.retransmit && wire::is_write(out.packet.bth.opcode))
      local.tally.series.count(now, Recorder::Count::retransmitted);
    if (!engine_.may_have_packets()) break;
  }
  // As unsigned numbers, the waits of ports that are free already are the longest.
  uint64_t wait = (kNoTicks - now).count() - 1;
  for (uint32_t plane = 0; plane < planes_; ++plane) {
    const auto own = static_cast<uint64_t>((free_at_[plane] - now).count() - 1);
    wait = own < wait ? own : wait;
  }
  const Ticks next_free = now + Ticks{wait + 1};
  first_free_ = ready != 0 ? now : next_free;
  return engine_.may_have_packets() ? next_free : kNoTicks;
}

void NicDriver::record_path_events(Tally& tally) {
  using enum Recorder::Count;
  const World& world = plan_.world;
  while (const std::optional<engine::PathEvent> event = engine_.poll_path_event()) {
    const bool good = event->state == engine::EvState::good;
    const bool whole_plane = event->ev == engine::PathEvent::kWholePlane;
    tally.series.count(event->time, whole_plane ? (good ? planes_restored : planes_suspected)
                                                : (good ? evs_restored : evs_retired));
    if (!world.wants_path_events) continue;
    results::PathEvent& record = tally.path_events.emplace_back(results::PathEvent{
        .time = event->time, .flow = world.flow_of(event->qpn), .plane = event->plane, .good = good});
    const engine::Qp* qp = engine_.find_qp(event->qpn);
    if (whole_plane) continue;
    record.ev = event->ev;
    if (qp != nullptr)
      record.through = plan_.paths.top_of(nic_, qp->config().peer, qp->config().profile(), event->ev);
  }
}

void NicDriver::create(Ticks now, const Spec& spec) {
  engine::QpConfig config = plan_.qp;
  config.qpn = config.peer_qpn = spec.qpn;
  config.peer = spec.peer;
  config.paths = plan_.paths.between(nic_, spec.peer, spec.traffic);
  if (agent_) agent_->adopt(now, spec.traffic, config);
  engine_.create_qp(to_time(now), config);
  // Each is replaced before its sender can hear that it was used.
  const uint32_t receives = spec.immediates && !spec.sends ? config.local.max_immediates : 0;
  for (uint32_t count = 0; count < receives; ++count) engine_.post_receive(spec.qpn, 0);
}

void NicDriver::post(Ticks now, uint32_t qpn, uint32_t size, bool immediate) {
  const engine::WorkRequest request{.key = kKey, .size = size, .has_immediate = immediate};
  if (engine_.post(to_time(now), qpn, request) != engine::PostResult::accepted)
    throw Error(
        fmt::format("nic{} has over {} writes outstanding on one QP; use larger ones", nic_, kDeepQueue));
}

QueuePairs::Totals NicDriver::destroy(Ticks now, uint32_t qpn) {
  const engine::QpTotals totals = engine_.find_qp(qpn)->totals(to_time(now));
  engine_.destroy_qp(qpn);
  return {totals.received_bytes, totals.retransmitted, totals.longest_pause};
}

results::FlowReading NicDriver::read(Ticks now, uint32_t qpn, bool sends) const {
  const engine::Qp& qp = *engine_.find_qp(qpn);
  const engine::QpTotals totals = qp.totals(to_time(now));
  if (!sends) return {.bytes = totals.received_bytes};
  const engine::QpStatistics statistics = qp.statistics();
  return {.retransmitted = totals.retransmitted,
          .in_flight = std::max<int64_t>(statistics.in_flight, 0),
          .window = statistics.window,
          .rtt = statistics.rtt};
}

void NicDriver::finish(Ticks now, results::Results& results) {
  application_.finish(now);
  const engine::Counters& counters = engine_.counters();
  results::Packets& packets = results.packets;
  packets.data += counters.data_sent;
  packets.retransmitted += counters.retransmitted;
  packets.acknowledgements +=
      counters.sacks_sent + counters.acks_sent + counters.nacks_sent + counters.naks_sent;
  packets.probes += counters.tail_probes + counters.path_probes + counters.reverse_probes;
  packets.duplicates += counters.duplicates;
  packets.timeouts += counters.timeouts;
  results.paths.evs_retired += counters.evs_retired;
  results.paths.evs_restored += counters.evs_restored;
  results.paths.planes_suspected += counters.planes_suspected;
  for (uint32_t plane = 0; plane < planes_; ++plane)
    add_port(plan_.world, {{fabric::Tier::nic, static_cast<uint8_t>(plane), nic_}}, ports_[plane], results);
}

void add_port(const World& world, fabric::PortId id, const Port& port, results::Results& results) {
  results.packets.in_flight += port.packets_waiting();
  results.packets.bytes_in_flight += port.data_bytes() + port.control_bytes();
  const fabric::PortCounters& counters = port.counters();
  if (world.options.details && (counters.packets != 0 || counters.dropped() != 0))
    results.links.push_back({.port = id, .rate = world.links.settings(id).rate, .counters = counters});
}

}  // namespace mrc::sim

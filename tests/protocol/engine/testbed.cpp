#include "testbed.hpp"

#include <numeric>
#include <stdexcept>

namespace mrc::engine::test {
namespace {

constexpr uint32_t kFirstQpn = 100;
constexpr uint32_t kKey = 1;

double full_packet(const QpConfig& qp) {
  return nominal_size(wire::udp_size({.opcode = wire::Opcode::write_middle}, qp.mtu));
}

}  // namespace

Duration Settings::rtt() const {
  const double seconds_a_bit =
      1 / network.port_rate + (network.last_hop.rate > 0 ? 1 / network.last_hop.rate : 0);
  return 2 * (network.delay + network.skew) + scaled(1s, (full_packet(qp) + 100) * 8 * seconds_a_bit);
}

Settings& Settings::with_trimming() {
  const double product = network.port_rate / 8 * to_seconds(rtt());
  network.last_hop = {.rate = network.port_rate, .limit = product, .mark_from = product / 5, .trims = true};
  return *this;
}

Settings& Settings::with_srv6() {
  nic.profile = EvProfile::automatic(EvFormat::srv6, network.planes, network.paths);
  return *this;
}

Settings Settings::software(unsigned planes, double rate, Duration rtt, Duration queue) {
  Settings settings{.measured = true};
  settings.network.planes = planes;
  settings.network.port_rate = std::max(4 * rate, 10e9);
  settings.network.delay = rtt / 2;
  settings.network.last_hop = {.rate = rate, .limit = std::max(rate / 8 * to_seconds(queue), 20e3)};
  settings.nic.burst = {.packets = 64, .bytes = 65'000, .time = 500us};
  settings.nic.jitter = 1500us;
  settings.nic.sack_threshold = 60'000;
  settings.qp.local = {.mpr = 255, .trim_nacks = false};
  settings.qp.congestion.trimming = false;
  return settings;
}

Testbed::Testbed(const Settings& settings, unsigned nics)
    : Network(settings.network), settings_(settings), random_(settings.network.seed + 1) {
  settings_.qp.congestion.base_rtt = settings.rtt();
  if (!settings.measured)
    settings_.qp.congestion.line_rate = settings.network.port_rate * settings.network.planes;
  settings_.nic.ports = settings.network.planes;
  settings_.nic = checked(settings_.nic);  // so that all share one profile
  while (nics-- > 0)
    nic(add_nic(settings_.nic, settings.batch)).regions().add({.size = kMaxMessageSize, .key = kKey});

  on_completion = [this](PeerId /*id*/, const Completion& completion) {
    if (completion.status != Status::success) throw std::logic_error(describe(completion.status));
    if (completion.kind != Completion::Kind::write) return;
    Flow& flow = flows_[completion.connection - kFirstQpn];
    --flow.outstanding;
    --outstanding_;
    ++flow.completed;
    flow.last_completion = now();
    if (flow.stream_size != 0) write(flow, flow.stream_size);
  };
}

Flow& Testbed::add_flow(PeerId from, PeerId to) {
  QpConfig config = settings_.qp;
  config.qpn = kFirstQpn + static_cast<uint32_t>(flows_.size());
  connect(from, config, to, config);
  return flows_.emplace_back(Flow{.from = from, .to = to, .qpn = config.qpn});
}

void Testbed::write(Flow& flow, uint32_t size, bool immediate) {
  if (immediate) nic(flow.to).post_receive(flow.qpn, 0);
  if (nic(flow.from).post(now(), flow.qpn, {.key = kKey, .size = size, .has_immediate = immediate}) !=
      PostResult::accepted)
    throw std::logic_error("a write was refused");
  ++flow.outstanding;
  ++outstanding_;
  wake(flow.from);
}

Flow& Testbed::stream(PeerId from, PeerId to) {
  Flow& flow = add_flow(from, to);
  flow.stream_size = 64 << 20;
  for (int depth = 0; depth < 4; ++depth) write(flow, flow.stream_size);
  return flow;
}

Duration Testbed::finish(Duration timeout) {
  const Time start = now();
  return run_until([&] { return outstanding_ == 0; }, timeout) ? now() - start : kNever;
}

double Testbed::rate_over(Duration span, PeerId to) {
  const uint64_t before = counters(to).data_received;
  run_for(span);
  return static_cast<double>(counters(to).data_received - before) * full_packet(settings_.qp) * 8 /
         to_seconds(span);
}

double Testbed::fairness_over(Duration span) {
  std::vector<uint64_t> sent(flows_.size());
  const auto earlier = fault;
  fault = [&](const Transit& transit) {
    if (transit.is_write() && !transit.bth().retransmit) ++sent[transit.out.qpn - kFirstQpn];
    return earlier ? earlier(transit) : Fault{};
  };
  run_for(span);
  fault = earlier;
  return static_cast<double>(*std::min_element(sent.begin(), sent.end()) * sent.size()) /
         std::accumulate(sent.begin(), sent.end(), 0.0);
}

unsigned Testbed::count(const Flow& flow, EvState state) {
  const QpStatistics all = statistics(flow);
  unsigned total = 0;
  for (unsigned plane = 0; plane < kMaxPlanes; ++plane) total += all.count(plane, state);
  return total;
}

std::vector<PathEvent> Testbed::path_events(PeerId id) {
  std::vector<PathEvent> events;
  while (const std::optional<PathEvent> event = nic(id).poll_path_event()) events.push_back(*event);
  return events;
}

}  // namespace mrc::engine::test

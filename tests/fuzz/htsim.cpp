// htsim's .cm and .topo files.

#include "sim/scenario/htsim.hpp"

#include <fmt/core.h>

#include <tuple>

#include "sim/scenario/scenario.hpp"
#include "target.hpp"

namespace mrc::fuzz::htsim {
namespace {

using namespace scenario;
using namespace scenario::htsim;

// With CRLF, tabs and a byte-order mark. That means the same only if the text is plain to begin with.
std::optional<std::string> as_windows_saves(std::string_view text) {
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : text) {
    if (letter != '\n' && (letter < ' ' || letter > '~')) return std::nullopt;
    saved += letter == '\n' ? "\r\n" : letter == ' ' ? " \t" : std::string(1, letter);
  }
  return saved;
}

// By playing the triggers, in the plainest way.
bool all_can_start(const Flows& traffic) {
  std::vector<uint32_t> signals(traffic.triggers.size());
  std::vector<bool> done(traffic.flows.size());
  for (bool moved = true; std::exchange(moved, false);) {
    std::vector<uint32_t> waiters(signals.size());
    for (size_t index = 0; index < done.size(); ++index) {
      const Flow& flow = traffic.flows[index];
      if (flow.waits_for != kNoTrigger) {
        const Trigger& trigger = traffic.triggers.at(flow.waits_for);
        const uint32_t turn = ++waiters[flow.waits_for];
        if (signals[flow.waits_for] < (trigger.kind == Trigger::Kind::barrier ? trigger.count : turn))
          continue;
      }
      if (done[index]) continue;
      done[index] = moved = true;
      for (const uint32_t signalled : {flow.signals_when_sent, flow.signals_when_received})
        if (signalled != kNoTrigger) ++signals.at(signalled);
    }
  }
  return std::find(done.begin(), done.end(), false) == done.end();
}

bool same_flows(const Matrix& one, const Matrix& other) {
  const auto fields = [](const Flow& flow) {
    return std::tuple{flow.from,
                      flow.to,
                      flow.size,
                      flow.start,
                      flow.waits_for,
                      flow.signals_when_sent,
                      flow.signals_when_received};
  };
  return std::equal(one.flows.flows.begin(), one.flows.flows.end(), other.flows.flows.begin(),
                    other.flows.flows.end(),
                    [&](const Flow& a, const Flow& b) { return fields(a) == fields(b); });
}

void test_matrix(std::string_view text) {
  const std::string name = "input.cm";
  const StartUnit unit = text.size() % 8 == 0 ? StartUnit::picoseconds : StartUnit::microseconds;
  const auto matrix = accepted([&] { return read_matrix(text, name, unit); }, name);
  if (!matrix) return;
  MRC_CHECK(all_can_start(matrix->flows));
  if (const auto saved = as_windows_saves(text))
    MRC_CHECK(same_flows(read_matrix(*saved, name, unit), *matrix));

  const fabric::Topology topology({.nics = 16, .tiers = 3, .nics_per_leaf = 2, .leaves_per_pod = 2});
  const auto fit = [&] {
    check_hosts(*matrix, topology);
    return faults_of(*matrix, topology);
  };
  const auto faults = accepted(fit, name);
  if (!faults) return;
  for (const fabric::Fault& fault : *faults) MRC_CHECK(links_of(topology, fault.where).size() == 1);
  for (const Flow& flow : matrix->flows.flows) {
    MRC_CHECK(flow.from < topology.nics() && flow.to < topology.nics() && flow.size != kEndless);
    MRC_CHECK(flow.start >= Time{} && flow.start <= kLatestTime);
  }
}

Seeds matrix_seeds() {
  return {"0->1 start 0 size 1\n", R"(Nodes 16
Connections 4
Triggers 2
Failures 2
0->8 id 1 start 0 size 1000000 send_done_trigger 1  # a comment
1->9 id 2 start 2.5 size 1000000 recv_done_trigger 1 prio 2
8->0 id 3 trigger 1 size 4096 send_done_trigger 2
8->0 id 3 msg 2 trigger 2 size 4096
trigger id 1 barrier count 2
trigger id 2 oneshot
failure switch_type TOR switch_id 0 link_id 1
failure switch_type AGG switch_id 1 link_id 0
)",
          R"(1->2 start 1e3 size 9 send_done_trigger 7
2->3 trigger 7 size 9 send_done_trigger 7
3->4 trigger 7 size 9
trigger id 7 multishot
)"};
}

void check_wiring(const fabric::Topology& topology) {
  for (const uint64_t number : {uint64_t{0}, topology.link_count() / 2, topology.link_count() - 1}) {
    const fabric::PortId lower = topology.link_at(number);
    const std::optional<fabric::PortId> upper = topology.peer(lower);
    MRC_CHECK(upper && topology.peer(*upper) == lower && topology.link_number(*upper) == number);
  }
  const uint32_t last = topology.nics() - 1;
  const std::vector<fabric::Node> path = topology.path(0, last, 0, topology.path_count(0, last) - 1);
  for (size_t hop = 1; hop < path.size(); ++hop)
    MRC_CHECK(topology.ports_between(path[hop - 1], path[hop]).count > 0);
}

void test_topo(std::string_view text) {
  const std::string name = "input.topo";
  const auto topo = accepted([&] { return read_topo(text, name); }, name);
  if (!topo) return;
  if (const auto saved = as_windows_saves(text))
    MRC_CHECK(read_topo(*saved, name).settings == topo->settings);

  Setting top = Setting::parse("", name);
  for (const auto& [key, value] : topo->settings) top.find_or_add_table("fabric", name).set(key, value, name);
  const auto config = accepted([&] { return fabric::read_fabric(top); }, name);
  if (!config) return;
  check_wiring(config->topology);
  MRC_CHECK(base_round_trip(*config) >= Duration{} && port_settings(*config).rate > 0);
}

Seeds topo_seeds() {
  const auto tier = [](int number, std::string_view wiring) {
    return fmt::format("\nTier {}\nDownlink_speed_Gbps 100\nDownlink_Latency_ns 1000\n{}\n", number, wiring);
  };
  return {"Nodes 16\nTiers 2\nPodsize 16\n" + tier(0, "Radix_Down 4\nRadix_Up 4") + tier(1, "Radix_Down 4"),
          "Nodes 32\nTiers 2\n" + tier(0, "Radix_Down 8\nRadix_Up 4\nOversubscribed 2\nQueue_Up 9") +
              tier(1, "Radix_Down 8\nBundle 2\nQueue_Down 9 # a comment"),
          "Nodes 16\nTiers 3\nPodsize 4\n" + tier(0, "Radix_Down 2\nRadix_Up 2\nSwitch_Latency_ns 0") +
              tier(1, "Radix_Down 2\nRadix_Up 2\nBundle 1") + tier(2, "Radix_Down 4\nBundle 1")};
}

}  // namespace
}  // namespace mrc::fuzz::htsim

const mrc::fuzz::Target mrc::fuzz::kMatrix{"cm", htsim::test_matrix, htsim::matrix_seeds, 1024, true};
const mrc::fuzz::Target mrc::fuzz::kTopo{"topo", htsim::test_topo, htsim::topo_seeds, 1024, true};

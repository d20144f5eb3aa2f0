#pragma once

// Bulk transfers over a Network, with their payload counted rather than copied.

#include <deque>

#include "network.hpp"

namespace mrc::engine::test {

struct Settings {
  NetworkConfig network{.planes = 8, .carries_bytes = false};
  NicConfig nic{.report_paths = true};
  // The ACK timeout is a second, so nothing here is repaired by it.
  QpConfig qp{.retry = {.timeout = 20}};
  Duration batch{};
  bool measured = false;  // otherwise QPs are told the network's rate

  // Unloaded, for a full packet on the longest path.
  Duration rtt() const;
  // Last hops that mark from a fifth of a bandwidth-delay product and trim at a whole one.
  Settings& with_trimming();
  Settings& with_srv6();
  // As the UDP driver runs the engine, through a bottleneck that drops beyond `queue` and never marks.
  static Settings software(unsigned planes, double rate, Duration rtt, Duration queue);
};

struct Flow {
  PeerId from = 0;
  PeerId to = 0;
  uint32_t qpn = 0;
  uint32_t outstanding = 0;
  uint32_t stream_size = 0;  // unless 0, each completion posts a write of this size
  uint64_t completed = 0;
  Time last_completion{};
};

class Testbed : public Network {
 public:
  explicit Testbed(const Settings& settings, unsigned nics = 2);

  Flow& add_flow(PeerId from = 0, PeerId to = 1);
  void write(Flow& flow, uint32_t size, bool immediate = false);
  // A new flow that never runs out of data.
  Flow& stream(PeerId from = 0, PeerId to = 1);

  // Runs until every write has completed, and returns how long that took, or kNever.
  Duration finish(Duration timeout = 500ms);
  // Runs for a while, and returns the nominal bits a second that reached NIC `to` for the first time.
  double rate_over(Duration span, PeerId to = 1);
  // Runs for a while, and returns how much of an even share went to the flow that sent least.
  double fairness_over(Duration span);

  const Counters& counters(PeerId id = 0) { return nic(id).counters(); }
  QpStatistics statistics(const Flow& flow) { return nic(flow.from).find_qp(flow.qpn)->statistics(); }
  unsigned count(const Flow& flow, EvState state);
  std::vector<PathEvent> path_events(PeerId id = 0);
  bool chance(double probability) { return random_.chance(probability); }

  template <class Condition>
  void drop_if(Condition condition) {
    fault = [condition](const Transit& transit) mutable { return Fault{.drop = condition(transit)}; };
  }

 private:
  Settings settings_;
  Random random_;
  std::deque<Flow> flows_;
  uint64_t outstanding_ = 0;
};

}  // namespace mrc::engine::test

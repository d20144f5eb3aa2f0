#pragma once

#include "sim/scenario/reader.hpp"
#include "sim/workload/fake_hosts.hpp"

namespace mrc::workload::test {

// The table's keys are on one line. `top` has more lines for the top of the file.
inline scenario::Scenario job_scenario(const std::string& keys, const std::string& top = "",
                                       uint32_t nics = 16) {
  return scenario::parse(top + "\nfabric.nics = " + std::to_string(nics) + "\ntraffic = [{" + keys + "}]");
}

inline results::Traffic reported(const FakeHosts& hosts, Ticks end = {}) {
  results::Traffic figures;
  hosts.traffic[0].workload->report(end, hosts.traffic[0].flows, figures);
  return figures;
}

// Runs it to its end, and checks that it did what it had announced.
inline results::Traffic run_whole(const std::string& keys) {
  SCOPED_TRACE(keys);
  FakeHosts hosts{job_scenario(keys)};
  hosts.run();
  const FakeHosts::Traffic& traffic = hosts.traffic[0];
  double bytes = 0;
  double writes = 0;
  for (size_t flow = 0; flow < traffic.flows.size(); ++flow) {
    EXPECT_EQ(traffic.flows[flow].state, results::Flow::State::done) << "flow " << flow;
    EXPECT_NE(traffic.flows[flow].from, traffic.flows[flow].to);
    bytes += static_cast<double>(traffic.flows[flow].bytes);
    writes += static_cast<double>(traffic.connections[flow].writes.size());
  }
  EXPECT_EQ(traffic.workload->demand().bytes, bytes);
  EXPECT_GE(traffic.workload->demand().writes, writes);
  EXPECT_EQ(hosts.undone(), "");
  return reported(hosts);
}

}  // namespace mrc::workload::test

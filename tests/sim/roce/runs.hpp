#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "sim/scenario/reader.hpp"
#include "sim/simulator/simulate.hpp"

namespace mrc::sim::roce {

using results::Results;
using Overrides = std::vector<std::string>;
using State = results::Flow::State;

// Sixteen NICs under four leaves and four spines, at 100 Gb/s and 500 ns a link.
inline scenario::Scenario scenario_of(const std::string& tables, const Overrides& overrides = {}) {
  return scenario::parse(
      "[fabric]\nnics = 16\nplanes = 1\nnics_per_leaf = 4\n[transport]\nkind = 'roce'\n" + tables, overrides);
}

inline std::string sized(const std::string& size) {
  return size.empty() ? "" : fmt::format("size = '{}'\n", size);
}

inline std::string pair(uint32_t from, uint32_t to, const std::string& size = {}) {
  return fmt::format("[[traffic]]\npattern = 'pair'\nfrom = {}\nto = {}\n{}", from, to, sized(size));
}

inline std::string incast(const std::string& from, const std::string& size = {}) {
  return fmt::format("[[traffic]]\npattern = 'incast'\nfrom = '{}'\nto = 0\n{}", from, sized(size));
}

inline std::string fault(const std::string& where, const std::string& kind, Time at = {}, Time until = 1h) {
  return fmt::format("[[fault]]\nwhere = '{}'\nkind = '{}'\nat = '{}ns'\nuntil = '{}ns'\n", where, kind,
                     at.count(), until.count());
}

inline void expect_conservation(const Results& results) {
  const results::Packets& p = results.packets;
  EXPECT_EQ(p.sent, p.data + p.retransmitted + p.acknowledgements + p.cnps);
  EXPECT_EQ(p.sent, p.delivered + p.dropped + p.in_flight);
  EXPECT_EQ(p.bytes_sent, p.bytes_delivered + p.bytes_dropped + p.bytes_in_flight);
  uint64_t on_links = 0;
  for (const results::Link& link : results.links) on_links += link.counters.dropped();
  EXPECT_EQ(on_links, p.dropped);
  uint64_t unsampled = 0;
  for (const results::Flow& flow : results.flows) unsampled += flow.bytes;
  for (const results::Sample& sample : results.series.samples) unsampled -= sample.bytes;
  EXPECT_EQ(unsampled, 0U);
}

inline Results run_of(const std::string& tables, const Overrides& overrides = {}) {
  Results results = simulate(scenario_of(tables, overrides), {.details = true});
  expect_conservation(results);
  return results;
}

// Of 4,096 bytes of payload in 4,198 on the wire.
constexpr double kEfficiency = 4096.0 / 4198;

inline double share_of_link(const results::Flow& flow, double rate = 100e9) {
  return static_cast<double>(flow.bytes) * 8e6 / to_microseconds(flow.end - flow.start) /
         (rate * kEfficiency);
}

inline results::Link link_of(const Results& results, fabric::Tier tier, uint32_t index, uint32_t number,
                             uint8_t plane = 0) {
  for (const results::Link& link : results.links) {
    if (link.port == fabric::PortId{{tier, plane, index}, number}) return link;
  }
  return {};
}

}  // namespace mrc::sim::roce

// Devices that send SRv6 through a fabric, whose own counters show where their packets went.

#include <fmt/core.h>

#include "device/control/controlled.hpp"
#include "fabric/plan/node_plan.hpp"
#include "fabric/routes/node_routes.hpp"
#include "tools/ctl/drains.hpp"
#include "tools/lab/nic_lender.hpp"

namespace mrc::test {
namespace {

constexpr std::string_view kTwoTiers = "[fabric]\nnics = 6\nplanes = 2\nnics_per_leaf = 2\n";

class RoutedDevice : public Controlled {
 protected:
  void start(std::string_view scenario) {
    fabric_.emplace(fabric::read_fabric(Setting::parse(scenario, "test")), lab::LiveFabric::Options{});
    lender_.emplace(*fabric_, socket_);
  }

  Station& station(uint32_t nic) {
    if (stations_.contains(nic)) return stations_.at(nic);
    fabric::NodeRoutes routes = plan::plan_node(fabric_->config(), nic);
    routes.link = fabric::NodeRoutes::Link::memory;
    routes.fabric_socket = socket_;
    const DeviceOptions options{.routes = scratch_.write(routes.name, format_node_routes(routes))};
    return stations_.try_emplace(nic, options).first->second;
  }

  // Connects NIC 0 to another and writes each way.
  void talk(uint32_t nic, uint32_t qpn, const device::ProfileLease& lease = {}) {
    if (station(0).lock()->nic().find_qp(qpn) == nullptr) {
      station(0).open(qpn, station(nic).addresses(), lease);
      station(nic).open(qpn, station(0).addresses());
    }
    station(0).write(qpn);
    station(nic).write(qpn);
  }

  fabric::Element element(std::string_view name) { return parse_element(name, fabric_->config().topology); }
  uint64_t frames_over(std::string_view name) { return fabric_->status().counters(element(name)).packets; }

  // Once every frame that the fabric has taken has left it.
  uint64_t settled_frames_over(std::string_view name) {
    EXPECT_TRUE(eventually([&] {
      const lab::ElementCounters all = fabric_->status().counters(element("all"));
      return all.from_nics == all.to_nics + all.all_drops();
    }));
    return frames_over(name);
  }

  std::vector<std::string> drain(uint32_t nic, std::string_view name) {
    const Store& store = station(nic).store;
    const control::Drain drain =
        ctl::plan_drain(fabric_->config(), element(name), store.device(), control::Drain::Author::mapper);
    return change_device(store, [&](State& state) { state.drain(drain); }).warnings;
  }

  void expect_avoided(std::string_view name, uint32_t far_nic) {
    SCOPED_TRACE(name);
    talk(far_nic, 9);
    for (const uint32_t nic : {0U, far_nic}) EXPECT_TRUE(drain(nic, name).empty());
    talk(far_nic, 9);  // pushes out what was queued, which on a loaded machine can stand still for long
    const uint64_t before = settled_frames_over(name);
    talk(far_nic, 9);
    talk(far_nic, ++fresh_qpn_);
    EXPECT_EQ(frames_over(name), before);

    for (const uint32_t nic : {0U, far_nic})
      change_device(station(nic).store, [](State& state) { state = {}; });
    EXPECT_TRUE(eventually([&] {
      talk(far_nic, 9);
      return frames_over(name) > before;
    }));
  }

  std::string socket_ = fmt::format("@softmrc-test/{}", getpid());
  std::optional<lab::LiveFabric> fabric_;
  std::optional<lab::NicLender> lender_;
  std::map<uint32_t, Station> stations_;
  uint32_t fresh_qpn_ = 100;
};

TEST_F(RoutedDevice, NoPacketOfRunningOrLaterQpsCrossesWhatIsDrained) {
  start(kTwoTiers);
  for (const char* name :
       {"p0.spine1", "p1.leaf0-spine0", "p1.leaf2-spine1", "p0.leaf2", "nic0.p1", "nic5.p0", "p1"})
    expect_avoided(name, 5);
}

TEST_F(RoutedDevice, TheSameHoldsWithThreeTiers) {
  start("[fabric]\nnics = 8\ntiers = 3\nplanes = 1\nnics_per_leaf = 2\nleaves_per_pod = 2\n");
  for (const char* name : {"p0.core1", "p0.spine2", "p0.spine1-core2", "p0.leaf3-spine3"})
    expect_avoided(name, 7);
}

TEST_F(RoutedDevice, ALinkAtOnePeersLeafCostsOtherPeersNothing) {
  start(kTwoTiers);
  drain(0, "p0.leaf2-spine1");
  talk(2, 9);
  EXPECT_EQ(take_snapshots(station(0).store).at(0).planes[0].evs.denied, 0U);
  talk(5, 10);
  EXPECT_GT(take_snapshots(station(0).store).at(0).planes[0].evs.denied, 0U);
}

TEST_F(RoutedDevice, ADrainThatWouldTakeTheLastPathIsPassedOverWithAWarning) {
  start(kTwoTiers);
  talk(5, 9);
  EXPECT_TRUE(drain(0, "p0.leaf2").empty());
  const std::vector<std::string> warnings = drain(0, "nic5.p1");
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_NE(warnings[0].find("nic5.p1 is still used"), std::string::npos);
  talk(5, 9);
}

TEST_F(RoutedDevice, ExplicitEvsAreWholeRoutesOrAreLaidOverThePeers) {
  start(kTwoTiers);
  // Whole, by way of p0.spine1; and only the plane's part, so by way of p1.spine0.
  change_device(station(0).store, [](State& state) {
    add_listed(state, 1, EvFormat::srv6, {"p0/5f00:2:400:801:402:c01::", "p1/0:0:1000:1000:1000:1000::"});
  });
  const device::ProfileLease lease = lease_profiles(station(0).progress, 1, 0);
  station(0).open(9, station(5).addresses(), lease);
  station(5).open(9, station(0).addresses());
  station(0).write(9);
  const auto carried_data = [&](std::string_view name) {
    return fabric_->status().counters(element(name)).bytes > Station::kSize / 8;
  };
  EXPECT_TRUE(carried_data("p0.spine1") && carried_data("p1.spine0"));
  EXPECT_FALSE(carried_data("p0.spine0") || carried_data("p1.spine1"));
}

TEST_F(RoutedDevice, AnEvsSecondHalfContinuesItsRouteInARoutingHeader) {
  start(kTwoTiers);
  change_device(station(0).store, [](State& state) {
    add_listed(state, 1, EvFormat::srv6, {"p0/5f00:2:400:801::+5f00:2:402:c01::"});
  });
  const device::ProfileLease lease = lease_profiles(station(0).progress, 1, 0);
  talk(5, 9, lease);
  EXPECT_EQ(station(5).memory, station(0).source);
}

// Covers R7.5.3-14.
TEST_F(RoutedDevice, TheControllerSaysWhichDscpMarksATrim) {
  start(kTwoTiers);
  talk(5, 9);
  const auto mark_trims_with = [&](uint8_t dscp) {
    return change_device(station(5).store, [&](State& state) { state.trim_dscps = {dscp, dscp}; }).warnings;
  };
  const auto trims_seen = [&] { return station(5).lock()->statistics().planes[0].trimmed; };
  EXPECT_EQ(mark_trims_with(wire::DscpMap{}.control).size(), 1U);
  EXPECT_TRUE(mark_trims_with(40).empty());
  EXPECT_EQ(trims_seen(), 0U);
  station(0).lock()->peers()[0].dscp = 40;
  station(0).post(9);
  EXPECT_TRUE(eventually([&] { return trims_seen() > 0; }));
}

}  // namespace
}  // namespace mrc::test

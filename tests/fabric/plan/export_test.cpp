#include "fabric/plan/export.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "base/text/whole_file.hpp"
#include "fabric/model/fabrics.hpp"
#include "fabric/plan/path_lookup.hpp"
#include "fabric/plan/verifier.hpp"

namespace mrc::plan {
namespace {

namespace fs = std::filesystem;
using fabric::test::refusal;

// p0.leaf0 has nic0 and nic1 on ports 0 and 1, and spines 0 and 1 on ports 2 and 3.
const std::string kSmallFabric = "[fabric]\nnics = 6\nplanes = 2\nnics_per_leaf = 2\n";

void ignore_progress(std::string_view /*step*/, uint64_t /*done*/, uint64_t /*total*/) {}

std::string scenario_of(const fabric::Topology& topology) {
  std::string text = fmt::format(
      "[fabric]\nlink_rate = '400Gb/s'\nnics = {}\ntiers = {}\nplanes = {}\nnics_per_leaf = {}\nbundle = {}\n"
      "uplinks = {}\n",
      topology.nics(), topology.tiers(), std::min(topology.planes(), 2U), topology.nics_per_leaf(),
      topology.bundle(), std::max(topology.uplinks(fabric::Tier::leaf), 1U));
  if (topology.tiers() == 2) return text;
  return text + fmt::format("leaves_per_pod = {}\ncore_bundle = {}\nspine_uplinks = {}\n",
                            topology.leaves_per_pod(), topology.core_bundle(),
                            std::max(topology.uplinks(fabric::Tier::spine), 1U));
}

class Export : public testing::Test {
 protected:
  Export() {
    std::string name = fs::temp_directory_path() / "mrc-plan-XXXXXX";
    scratch_ = mkdtemp(name.data());
    folder_ = scratch_ / "out";
  }
  ~Export() override { remove_all(scratch_); }

  void make(const std::string& scenario, std::vector<std::string> parts = {}) {
    remove_all(folder_);
    export_fabric(scenario, "test", {folder_, std::move(parts)}, ignore_progress);
  }

  void edit(const std::string& file, const std::string& before, const std::string& after) {
    std::string text = read_whole_file(folder_ / file, 1 << 20);
    const size_t at = text.find(before);
    ASSERT_NE(at, std::string::npos) << before << " in\n" << text;
    std::ofstream(folder_ / file) << text.replace(at, before.size(), after);
  }

  Verification verify(uint64_t most_paths = kDefaultMostPaths) const {
    return verify_export(folder_, most_paths, ignore_progress);
  }

  fs::path scratch_;
  fs::path folder_;
};

TEST_F(Export, OddFabricsReadBackAndPassBothWaysOfWalking) {
  for (uint64_t seed = 0; seed < 16; ++seed) {
    const std::string scenario = scenario_of(fabric::test::random_topology(seed));
    SCOPED_TRACE(scenario);
    make(scenario);
    const Configuration files = Configuration::exported(folder_);
    const fabric::Topology& topology = files.topology();
    for (uint32_t number = 0; number < topology.switch_count(); ++number) {
      const fabric::Node node = topology.switch_at(number);
      const fabric::SwitchTable planned = make_switch_table(topology, node, fabric::Forwarding::srv6, 1);
      const fabric::SwitchTable read = files.table(node);
      ASSERT_TRUE(std::is_permutation(read.entries.begin(), read.entries.end(), planned.entries.begin(),
                                      planned.entries.end()));
      ASSERT_EQ(read.hash_seed, planned.hash_seed);
    }

    uint64_t paths = 0;
    for (uint32_t from = 0; from < topology.nics(); ++from) {
      for (uint32_t to = 0; to < topology.nics(); ++to)
        paths += topology.planes() * topology.path_count(from, to);
    }
    const Verification all = verify(paths);
    ASSERT_TRUE(all.passed() && all.all_paths) << all.text();
    EXPECT_EQ(all.paths, paths);
    const Verification some = verify(paths - 1);
    ASSERT_TRUE(some.passed() && !some.all_paths) << some.text();
    EXPECT_EQ(some.links_crossed, topology.link_count());
  }
}

// The spine's place and its choice of core then add up in the same bits of the core's uSID.
TEST_F(Export, RouteFilesTakeAnyNumberOfCoresASpine) {
  make("[fabric]\nnics = 8\ntiers = 3\nnics_per_leaf = 2\nspine_uplinks = 3\n");
  EXPECT_TRUE(verify().passed());
  edit("nodes/nic0.toml", "::1:3:1:0:0", "::1:0:0:0");
  EXPECT_NE(refusal([&] { verify(); }).find("two paths are the same"), std::string::npos);
}

// No line of a table is superfluous, and the short walk misses none of them.
TEST_F(Export, TheLossOfAnyRouteIsNoticed) {
  make("[fabric]\nnics = 8\ntiers = 3\nnics_per_leaf = 2\nuplinks = 1\n", {"nodes", "linux"});
  int losses = 0;
  for (const char* file : {"linux/p0.leaf1.batch", "linux/p0.spine1.batch", "linux/p0.core1.batch"}) {
    const std::string whole = read_whole_file(folder_ / file, 1 << 20);
    for (size_t at = 0; (at = whole.find("\nroute replace ", at + 1)) != std::string::npos; ++losses) {
      std::ofstream(folder_ / file) << std::string(whole).insert(at + 1, "#");
      bool passed = false;
      refusal([&] { passed = verify(0).passed(); });
      // A spine's second uplink still serves the rest of the plane.
      const std::string line = whole.substr(at + 1, whole.find('\n', at + 1) - at - 1);
      EXPECT_EQ(passed, line.find("fd6d::/32") != line.npos && std::string(file) == "linux/p0.spine1.batch")
          << file << ": " << line;
    }
    std::ofstream(folder_ / file) << whole;
  }
  EXPECT_GT(losses, 25);
}

TEST_F(Export, TheVerifierNamesWhatWasChanged) {
  struct Case {
    const char* only;
    const char* file;
    const char* before;
    const char* after;
    const char* complaint;
  };
  const char* const leaf = "linux/p0.leaf0.batch";
  const char* const sonic = "sonic/p0.leaf0.json";
  for (const Case& change : std::initializer_list<Case>{
           {"linux", "linux/p0.spine0.batch", "5f00:2:401::/48 via fd00::1:1 dev port1",
            "5f00:2:401::/48 via fd00::0:1 dev port0", "nic0 to nic2 on p0: 5f00:2:400:800:401:c00:: loops"},
           {"linux", leaf, "5f00:2:c01::/48 via fd00::1:1 dev port1",
            "5f00:2:c01::/48 via fd00::0:1 dev port0", "reaches nic0.p0"},
           {"linux", leaf, "route replace blackhole", "#", "loops: p0.leaf0 > p0.spine0 > p0.leaf0"},
           {"linux", leaf, "lladdr 02:6d:20:00:00:01", "lladdr 02:6d:20:00:00:07",
            "MAC address of p0.spine1"},
           {"linux", leaf, "address 02:6d:10:00:00:00", "address 2", "leaf0.batch:2: '2' is not a MAC"},
           {"linux", leaf, "link set port3", "link set port4", "which has port0 to port3"},
           {"linux", leaf, "link set port3", "reboot", "is not one of the commands"},
           {"sonic", sonic, R"("action": "uN")", R"("action": "uDT46")", "must be uN or uA"},
           {"sonic", sonic, R"("admin_status": "up")", R"("admin_status": "down")", "Ethernet0 is not up"},
           {"sonic", sonic, "default|5f00:2:801::", "default|5f00:2:809::", "finds no route: p0.leaf0"},
           {"linux", leaf, "mtu 4288", "mtu 1500",
            "batch:2: port0 has an MTU of '1500', but packets need 4288"},
           {"sonic", sonic, "4288", "big", "Ethernet0 has an MTU of 'big'"},
           {"sonic", sonic, "default|5f00:2:801::", "default|5f00:2:800::", "5f00:2:800::/48' twice"},
           {"linux", "nodes/nic3.toml", "trimmed = 49", "trimmed = 3", "nic3 has other DSCPs"},
           {"", "cabling.csv", "nic5.p1,", "nic4.p1,", "calls nic5.p1 'nic4.p1'"},
           {"", "cabling.csv", "p0.leaf0,2,1,", "p0.leaf0,2,0,", "p0.leaf0-spine0 in the wrong optic"},
           {"linux", "linux/p0.leaf0.batch", "\n", "\r", "p0.leaf0.batch:1: its lines end in CR alone"},
           {"sonic", sonic, "{", "[", "p0.leaf0.json: parse error"},
           {"", sonic,
            "default|5f00:2:801::", "default|5f00:2:809::", "differ in the route to 5f00:2:801::/48"},
           {"linux", "nodes/nic3.toml", "5f00:2:401:800:", "5f00:2:400:800:", "nic3 to nic5 on p0"},
           {"linux", "nodes/nic3.toml", "02:6d:11:00:00:01", "02:6d:11:00:00:02", "gateway of nic3.p1"},
           {"linux", "nodes/nic3.toml", "count = 2", "count = 4", "has 4 paths, and the fabric 2"},
           {"linux", "nodes/nic3.toml", "nic3", "nic2", "must be named nic3"},
           {"", "cabling.csv", "p0.leaf0,2,1,p0.spine0,0", "p0.leaf0,2,1,p0.spine1,0",
            "belongs on p0.spine0 port 0"},
           {"", "cabling.csv", "nic5.p1,nic5,1,0,p1.leaf2,1,0\n", "", "lacks nic5.p1"},
           {"", "cabling.csv", "nic0,0,", "nic0,2,", "cabling.csv:2: nic0 has no port 2"}}) {
    make(kSmallFabric,
         *change.only == 0 ? std::vector<std::string>{} : std::vector<std::string>{"nodes", change.only});
    edit(change.file, change.before, change.after);
    for (const uint64_t most_paths : {uint64_t{0}, kDefaultMostPaths}) {
      std::string said;
      said += refusal([&] { said = verify(most_paths).text(); });
      EXPECT_NE(said.find(change.complaint), std::string::npos) << change.complaint << " in\n" << said;
    }
  }
}

TEST_F(Export, ALinkThatNoPathCrossesIsAProblem) {
  make(kSmallFabric);
  for (const char* file : {"nodes/nic0.toml", "nodes/nic1.toml"}) edit(file, "count = 2", "count = 1");
  const Verification result = verify();
  EXPECT_EQ(result.problems, (std::vector<std::string>{"no path crosses p0.leaf0-spine1 upwards",
                                                       "no path crosses p1.leaf0-spine1 upwards"}));
  EXPECT_EQ(result.links_crossed, result.links - 2);
}

TEST_F(Export, InterfacesMayBeRenamedButNotMixedUp) {
  make(kSmallFabric);
  edit("nodes/nic3.toml", "\"p0\"", "\"eth0\"");
  EXPECT_TRUE(verify().passed());
  edit("nodes/nic3.toml", "\"p1\"", "\"p0\"");
  EXPECT_EQ(verify().problems, std::vector<std::string>{"nic3.p1 is on the interface of p0"});
}

TEST_F(Export, TheCablingListMayBeRetyped) {
  make("[fabric]\nnics = 2\nplanes = 1\nnics_per_leaf = 2\n");
  std::ofstream(folder_ / "cabling.csv")
      << "To\tTo Port\tFrom\tFrom Port\rnic1\t0\tp0.leaf0\t1\rp0.leaf0\t0\tnic0\t0";
  EXPECT_TRUE(verify().passed());
}

TEST_F(Export, LosesNothingAndLeavesNothingWhenItFails) {
  const auto stop_late = [](std::string_view step, uint64_t, uint64_t) {
    if (step == "uSIDs") throw Error("interrupted");
  };
  EXPECT_THROW(export_fabric(kSmallFabric, "test", {folder_ / "in/more/"}, stop_late), Error);
  EXPECT_TRUE(fs::is_empty(scratch_));

  std::ofstream(scratch_ / "cabling.csv") << "mine";
  EXPECT_THROW(export_fabric(kSmallFabric, "test", {scratch_}, ignore_progress), BadInput);
  EXPECT_THROW(export_fabric(kSmallFabric, "test", {folder_ / "../cabling.csv"}, ignore_progress), BadInput);
  EXPECT_FALSE(exists(folder_));
  EXPECT_EQ(read_whole_file(scratch_ / "cabling.csv", 100), "mine");
}

TEST_F(Export, AnEvFollowsTheExportedTables) {
  make(kSmallFabric);
  const auto hops = [&](uint32_t ev) {
    return fabric::test::joined(name_ev(Configuration::at(folder_), {"nic1", "4", ev}).hops);
  };
  // Each plane has 96 EVs, which take its two spines in turn.
  EXPECT_EQ(hops(0), "nic1.p0 p0.leaf0 p0.spine0 p0.leaf2 nic4.p0");
  EXPECT_EQ(hops(97), "nic1.p1 p1.leaf0 p1.spine1 p1.leaf2 nic4.p1");
  EXPECT_EQ(hops(0xc061c061), hops(97));
  EXPECT_THROW(hops(192), BadInput);
  EXPECT_THROW(hops(0x1234c061), BadInput);

  edit("linux/p1.spine1.batch", "route replace 5f00:2:1402::", "#");
  EXPECT_EQ(name_ev(Configuration::at(folder_), {"1", "4", 97}).problem, "p1.spine1 drops it: no_route");
}

TEST(NameAddress, TakesAPrefixAndDoubtsAPathBetweenPlanes) {
  EXPECT_EQ(name_address("5f00:2:1400::/48").text(), "p1.leaf0\n");
  EXPECT_EQ(name_address("5f00:2:1400:1801:1403:1c01::").problem, "");
  EXPECT_EQ(name_address("5f00:2:1400:1801:1403:c01::").problem, "no link joins two planes");
}

TEST_F(Export, AStructuredEvNamesItsUplink) {
  std::ofstream(scratch_ / "structured.toml") << kSmallFabric << "forwarding = 'structured'\n";
  const Configuration fabric = Configuration::at(scratch_ / "structured.toml");
  for (const uint32_t uplink : {0, 1})
    EXPECT_EQ(name_ev(fabric, {"0", "5", uplink << 22 | 0xc000, 1}).links.at(1),
              fmt::format("p1.leaf0-spine{}", uplink));
  EXPECT_THROW(name_ev(fabric, {"0", "5", 0xc000}), BadInput);
}

}  // namespace
}  // namespace mrc::plan

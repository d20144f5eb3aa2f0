// The core alone, on a fabric that only tosses a coin for each link that a probe crosses.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "base/core/random.hpp"
#include "fabric/mapper/denylist.hpp"
#include "fabric/mapper/mapper.hpp"
#include "fabric/model/faults.hpp"

namespace mrc::mapper {
namespace {

using Names = std::set<std::string>;

// A round takes a nanosecond.
class CoinFabric {
 public:
  explicit CoinFabric(const fabric::Shape& shape, uint64_t seed = 1, Pace pace = {},
                      std::vector<uint32_t> agents = {})
      : topology(shape),
        mapper(topology, pace, std::move(agents)),
        drops_(topology.link_count()),
        random_(seed) {}

  // In place of any before. A loss of 1 is a dead element.
  void set_faults(const std::vector<std::pair<std::string, double>>& losses) {
    fabric::Faults faults{topology};
    for (const auto& [where, loss] : losses)
      faults.inject({.where = parse_element(where, topology), .kind = fabric::FaultKind::loss, .loss = loss});
    std::fill(drops_.begin(), drops_.end(), 0);
    for (const fabric::Fault& fault : faults.all()) {
      for (const fabric::PortId link : links_of(topology, fault.where)) {
        drops_[topology.link_number(link)] =
            1 - (1 - faults.condition(link, {}).drop_share) *
                    (1 - faults.condition(*topology.peer(link), {}).drop_share);
      }
    }
  }

  Names run(uint32_t rounds, Planes congested = 0) {
    const size_t in_plane = drops_.size() / topology.planes();
    for (Round round; rounds > 0; --rounds) {
      mapper.plan(round);
      for (Round::Agent& agent : round.agents) {
        agent.returned = agent.probed;
        for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
          const double* drops = &drops_[plane * in_plane];
          for (uint32_t at = 0; at < agent.loop.length; ++at) {
            const double drop = drops[agent.loop.links[at]];
            if (drop > 0 && random_.chance(drop)) agent.returned &= ~(1U << plane);
          }
        }
      }
      if (!round.agents.empty()) round.agents.front().congested = congested;
      mapper.judge(round, Time{round.number});
    }
    return names(mapper.suspects());
  }

  Names lifted() const { return names(mapper.lifted()); }

  fabric::Topology topology;
  Mapper mapper;

 private:
  static Names names(const std::vector<Suspect>& suspects) {
    Names all;
    for (const Suspect& suspect : suspects) all.insert(to_string(suspect.where));
    return all;
  }

  std::vector<double> drops_;  // of a probe that goes there and back, by link
  Random random_;
};

const fabric::Shape kSquare{.nics = 256, .planes = 2, .nics_per_leaf = 16};
const fabric::Shape kTiny{.nics = 4, .planes = 2, .nics_per_leaf = 2, .uplinks = 4};
const fabric::Shape kTall{.nics = 64, .tiers = 3, .nics_per_leaf = 4, .bundle = 2, .leaves_per_pod = 4};
constexpr Pace kFlatOut{.sweep = 1};

TEST(Inference, NamesEachKindOfElementWithItsLossRate) {
  const std::vector<std::pair<fabric::Shape, Names>> cases{
      {kSquare,
       {"nic7.p1", "nic7", "p1.leaf2-spine7", "p0.leaf3", "p1.spine5", "p1.leaf4.optic9", "p0.spine1.optic0",
        "p1", "all"}},
      {kTiny, {"nic3.p0", "p1.leaf1-spine2", "p0.leaf0", "p1.spine3", "p0"}},
      {kTall,
       {"nic9.p0", "p0.leaf2-spine1.link1", "p0.leaf2-spine1", "p0.spine3", "p0.spine2-core1", "p0.core2"}},
      {{.nics = 8, .planes = 2, .nics_per_leaf = 8}, {"nic1.p1", "p1.leaf0"}},
      {{.nics = 6, .planes = 2, .nics_per_leaf = 2, .uplinks = 1},
       {"p0.leaf1-spine0", "p0.leaf1", "p0.spine0"}}};
  for (const auto& [shape, places] : cases) {
    for (const std::string& where : places) {
      SCOPED_TRACE(where);
      CoinFabric dead{shape};
      dead.set_faults({{where, 1}});
      ASSERT_EQ(dead.run(40), Names{where});
      EXPECT_TRUE(dead.mapper.suspects().front().is_dead());
      EXPECT_EQ(dead.lifted(), Names{});

      CoinFabric lossy{shape, 1, kFlatOut};
      lossy.set_faults({{where, 0.1}});
      ASSERT_EQ(lossy.run(where.find('.') == std::string::npos ? 150 : 500), Names{where});
      EXPECT_NEAR(lossy.mapper.suspects().front().loss, 0.1, 0.035);
    }
  }
}

TEST(Inference, TellsASwitchFromItsLinks) {
  std::vector<std::pair<std::string, double>> faults;
  Names links;
  // Every other one, so that no transceiver fits.
  for (int leaf = 0; leaf < 16; leaf += 2)
    links.insert(faults.emplace_back("p0.leaf" + std::to_string(leaf) + "-spine3", 1).first);
  CoinFabric fabric{kSquare};
  fabric.set_faults(faults);
  EXPECT_EQ(fabric.run(60), links);

  fabric.set_faults({{"p0.spine3", 1}});
  EXPECT_TRUE(fabric.run(20).contains("p0.spine3"));
}

TEST(Inference, FindsADeadLinkOnALossySwitch) {
  CoinFabric fabric{kSquare};
  fabric.set_faults({{"p0.spine3", 0.05}, {"p0.leaf1-spine3", 1}, {"all", 0.01}});
  EXPECT_EQ(fabric.run(150), (Names{"p0.spine3", "p0.leaf1-spine3", "all"}));
}

TEST(Inference, NamesTheSmallerOfTwoPartsThatAnotherFaultMakesAlike) {
  for (const double loss : {1.0, 0.1}) {
    CoinFabric fabric{kTiny, 1, kFlatOut};
    fabric.set_faults({{"p0.leaf0", 1}, {"p0.leaf1-spine2", loss}});
    EXPECT_EQ(fabric.run(600), (Names{"p0.leaf0", "p0.leaf1-spine2"}));
  }
}

TEST(Inference, HasDoubtsBeforeItHasASuspect) {
  CoinFabric fabric{kTiny, 1, kFlatOut};
  fabric.set_faults({{"p0.leaf1-spine2", 0.02}});
  Names named;
  for (int left = 100; left > 0 && fabric.mapper.doubts().empty(); --left) named = fabric.run(10);
  EXPECT_EQ(named, Names{});
  EXPECT_EQ(to_string(fabric.mapper.doubts().at(0)), "p0.leaf1-spine2");
  EXPECT_EQ(fabric.run(2000), Names{"p0.leaf1-spine2"});
  EXPECT_TRUE(fabric.mapper.doubts().empty());
}

TEST(Inference, NamesRandomSetsOfFaultsInOnePlane) {
  for (uint64_t seed = 0; seed < 25; ++seed) {
    CoinFabric fabric{{.nics = 256, .planes = 1, .nics_per_leaf = 16}, seed};
    Random random{seed};
    std::vector<std::pair<std::string, double>> faults;
    Names expected;
    // On switches of their own, since one fault can hide another.
    for (uint64_t count = 1 + seed % 5, at = random.below(16); count > 0; --count, at = (at + 3) % 16) {
      const std::array places{fmt::format("nic{}.p0", 16 * at + random.below(16)),
                              fmt::format("p0.leaf{0}-spine{0}", at), fmt::format("p0.leaf{}", at),
                              fmt::format("p0.spine{}", at)};
      expected.insert(faults.emplace_back(places[random.below(4)], random.chance(0.5) ? 1 : 0.05).first);
    }
    fabric.set_faults(faults);
    EXPECT_EQ(fabric.run(250), expected) << seed;
    EXPECT_EQ(fabric.lifted(), Names{}) << seed;
  }
}

// Here losses come one at a time, and each alone could be the fault of any link on its way.
TEST(Inference, GathersScatteredLossesOnThePartThatTheyShare) {
  const std::vector<std::tuple<fabric::Shape, std::string, uint32_t>> cases{
      {{.nics = 64, .planes = 1, .nics_per_leaf = 8}, "nic7.p0", 130},
      {{.nics = 128, .tiers = 3, .planes = 1, .nics_per_leaf = 4}, "p0.core1", 60}};
  for (const auto& [shape, where, rounds] : cases) {
    for (uint64_t seed = 0; seed < 15; ++seed) {
      CoinFabric fabric{shape, seed};
      fabric.set_faults({{where, 0.05}});
      EXPECT_EQ(fabric.run(rounds), Names{where}) << seed;
      EXPECT_EQ(fabric.lifted(), Names{}) << seed;
    }
  }
}

TEST(Inference, VouchesOnlyForWhatItHasLongSeenToBeClean) {
  CoinFabric fabric{kTiny, 1, kFlatOut, {0}};
  const auto vouches = [&](const char* name) {
    return fabric.mapper.vouches_for(parse_element(name, fabric.topology));
  };
  fabric.run(100, 0b10);
  EXPECT_FALSE(vouches("nic0.p0"));
  fabric.run(200);
  EXPECT_TRUE(vouches("nic0.p0"));
  EXPECT_TRUE(vouches("p0.spine1"));
  EXPECT_FALSE(vouches("nic3.p0")) << "out of this agent's reach";
  EXPECT_FALSE(vouches("nic0.p1")) << "too many rounds were set aside";
  EXPECT_EQ(to_string(fabric.mapper.least_heard().leaf), "p1.leaf0");
  EXPECT_EQ(fabric.mapper.least_heard().rounds, 200U);

  fabric.set_faults({{"p0.leaf0-spine1", 1}});
  EXPECT_EQ(fabric.run(5), Names{});
  EXPECT_EQ(fabric.mapper.totals().unplaced, 1U);
  EXPECT_FALSE(vouches("p0.spine1"));
  EXPECT_TRUE(vouches("p0.spine2"));
}

TEST(Inference, LiftsWhatWasRepairedAndNothingElse) {
  CoinFabric fabric{kSquare};
  fabric.set_faults({{"p0.spine3", 1}, {"nic5.p0", 0.05}, {"p0.leaf9-spine1", 0.05}, {"nic99.p0", 1}});
  ASSERT_EQ(fabric.run(300).size(), 4U);
  fabric.set_faults({{"nic5.p0", 0.05}, {"nic99.p0", 1}});
  EXPECT_EQ(fabric.run(1000), (Names{"nic5.p0", "nic99.p0"}));
  EXPECT_EQ(fabric.lifted(), (Names{"p0.spine3", "p0.leaf9-spine1"}));
  for (const Suspect& suspect : fabric.mapper.lifted()) EXPECT_TRUE(suspect.repaired);
}

TEST(Inference, AFlappingSwitchIsHeldLongerEachTimeAndTakesNoOneWithIt) {
  CoinFabric fabric{kSquare, 1, kFlatOut};
  for (int flap = 0; flap < 12; ++flap) {
    fabric.set_faults({{"p1.spine2", 1}});
    EXPECT_EQ(fabric.run(10), Names{"p1.spine2"});
    fabric.set_faults({});
    fabric.run(40);
  }
  EXPECT_EQ(fabric.lifted(), Names{"p1.spine2"});
  EXPECT_LE(fabric.mapper.lifted().size(), 2U);
  EXPECT_EQ(fabric.run(200), Names{});
}

TEST(Inference, OneBadRoundNamesNothing) {
  CoinFabric fabric{kSquare};
  fabric.set_faults({{"p0.leaf1", 1}});
  fabric.run(1);
  fabric.set_faults({});
  EXPECT_EQ(fabric.run(100), Names{});
  EXPECT_EQ(fabric.lifted(), Names{});
}

TEST(Inference, CongestionNeitherNamesNorClears) {
  CoinFabric fabric{kSquare};
  fabric.set_faults({{"nic3.p0", 1}});
  ASSERT_EQ(fabric.run(10), Names{"nic3.p0"});
  fabric.set_faults({{"nic4.p0", 0.5}});
  EXPECT_EQ(fabric.run(100, 1), Names{"nic3.p0"});
  EXPECT_EQ(fabric.mapper.totals().set_aside, 100U * 16);
}

TEST(Inference, FollowsUpOnlyUnderTheLeafThatLostAProbe) {
  CoinFabric fabric{kSquare, 1, {.sweep = 50, .survey = 0}};
  fabric.run(100);
  EXPECT_EQ(fabric.mapper.totals().probes, 2U * 512);
  fabric.set_faults({{"nic3.p0", 1}});
  EXPECT_EQ(fabric.run(10), Names{"nic3.p0"});
  EXPECT_EQ(fabric.mapper.totals().probes, 3U * 512 + 9 * 16);
}

TEST(Inference, ALoneAgentNamesTheLinkByWhichItSeesAFault) {
  CoinFabric fabric{kTiny, 1, {}, {2}};
  EXPECT_EQ(fabric.mapper.links_covered(), 2U * 5);
  fabric.set_faults({{"p0.spine1", 1}, {"nic2.p1", 0.2}, {"nic0", 1}});
  EXPECT_EQ(fabric.run(250), (Names{"p0.leaf1-spine1", "nic2.p1"}));
}

TEST(Denylist, HoldsOnlyWhatIsWorthAvoidingAndCanBe) {
  const fabric::Topology topology{kTall};
  std::vector<Suspect> suspects;
  for (const auto& [where, loss] : {std::pair{"all", 0.1},
                                    {"p0.spine0", 0.0001},
                                    {"p0.leaf0-spine1.link0", 1},
                                    {"p0.leaf2-spine1", 0.05}})
    suspects.push_back({parse_element(where, topology), loss});
  const Denylist denylist{topology, worth_denying(suspects)};
  EXPECT_FALSE(denylist.blocks(topology.path(0, 8, 0, 0)));
  EXPECT_FALSE(denylist.blocks(topology.path(0, 4, 0, 1)));
  EXPECT_TRUE(denylist.blocks(topology.path(0, 8, 0, 1)));
}

}  // namespace
}  // namespace mrc::mapper

#include <cmath>

#include "device/control/controlled.hpp"

namespace mrc::test {
namespace {

using control::CcChange;
using control::FormatChange;
using control::parse_ev;

class ProfileRules : public testing::Test {
 protected:
  int format(control::ProfileId id, const FormatChange& change) {
    return errno_of([&] { modify(state_, id, change); });
  }
  int ev(control::ProfileId id, const EvChange& change) {
    return errno_of([&] { modify(state_, id, change, 2); });
  }
  int cc(control::ProfileId id, const CcChange& change) {
    return errno_of([&] { modify(state_, id, change); });
  }

  State state_;
};

TEST_F(ProfileRules, AFormatMovesBetweenStatesAndIsFixedWhileOnline) {
  EXPECT_EQ(format(1, {kToOffline}), EINVAL);
  EXPECT_EQ(format(1, {kToOffline, EvFormat::structured}), 0);
  EXPECT_EQ(format(1, {kToOnline}), EINVAL);
  EXPECT_EQ(format(1, {{ProfileState::online, ProfileState::init}, {}, {{16, 16}}}), EINVAL);
  EXPECT_EQ(format(1, {kToOnline, {}, {{16, 16}}}), 0);
  EXPECT_EQ(format(1, {.widths = {{32}}}), EINVAL);
  EXPECT_EQ(format(1, {kToInit}), EINVAL);

  EXPECT_EQ(ev(5, {kToOnline, EvMode::automatic, 1, 8}), 0);
  EXPECT_EQ(format(1, {kToOffline}), EBUSY);
  EXPECT_EQ(ev(5, {kToOffline}), 0);
  EXPECT_EQ(format(1, {kToOffline}), 0);
  EXPECT_EQ(ev(5, {kToOnline}), EINVAL);
  EXPECT_EQ(format(1, {kToInit}), 0);
  EXPECT_EQ(format_profile(state_, 1).state, ProfileState::init);
}

// Covers R9.4.3-2.
TEST_F(ProfileRules, AFormatsFieldsMustFitItsMode) {
  for (const auto& [mode, bits] :
       {std::pair{EvFormat::ecmp, 16U}, {EvFormat::structured, 32}, {EvFormat::srv6, 256}}) {
    EXPECT_EQ(format(bits, {kToOnline, mode, {{bits - 8, 9}}}), EINVAL);
    EXPECT_EQ(format(bits, {kToOnline, mode, {{bits - 8, 8}}}), 0);
  }
}

// Covers R9.3.1-2.
TEST_F(ProfileRules, TheCountNeverChangesAndTheDeviceHasOnlySoMany) {
  EXPECT_EQ(ev(1, {kToOffline, EvMode::automatic, 0, control::kMaxEvsInProfile + 1}), EINVAL);
  control::ProfileId id = 1;
  while (state_.free_evs() > 0)
    ASSERT_EQ(ev(id++, {kToOffline, EvMode::automatic, 0, control::kMaxEvsInProfile}), 0);
  EXPECT_EQ(ev(id, {kToOffline, EvMode::automatic, 0, 1}), ENOMEM);
  EXPECT_EQ(ev(1, {.count = 8}), EINVAL);
  EXPECT_EQ(ev(1, {.min_active = control::kMaxEvsInProfile + 1}), EINVAL);
  EXPECT_EQ(ev(1, {kToInit}), 0);
  EXPECT_EQ(ev(1, {kToOffline, EvMode::automatic, 0, 8}), 0);
}

TEST_F(ProfileRules, EntriesApplyInOrderUpToTheFirstFailure) {
  const control::Ev a = parse_ev("p0/61001");
  const control::Ev b = parse_ev("p1/61002");
  ASSERT_EQ(format(1, {kToOnline, EvFormat::ecmp, {{16}}}), 0);
  ASSERT_EQ(ev(1, {kToOffline, EvMode::listed, 1, 3}), 0);
  EXPECT_EQ(ev(1, {.replacements = {{{}, a}, {b, a}, {{}, b}}}), ENOENT);
  EXPECT_EQ(state_.ev_profiles[1].evs, (std::vector<control::Ev>{a, {}, {}}));
  EXPECT_EQ(ev(1, {kToOnline}), EINVAL);
  EXPECT_EQ(ev(1, {.replacements = {{{}, parse_ev("p2/61002")}}}), EINVAL);
  EXPECT_EQ(ev(1, {.replacements = {{{}, parse_ev("p0/0x12345678")}}}), EINVAL);
  EXPECT_EQ(ev(1, {.fields = {{}}, .replacements = {{{}, b}}}), EINVAL);
  EXPECT_EQ(ev(1, {.state = kToOnline, .replacements = {{{}, b, true}}}), 0);
  EXPECT_EQ(state_.ev_profiles[1].evs, (std::vector{a, b, b}));

  EXPECT_EQ(ev(1, {.denials = {{a}, {parse_ev("p0/9")}}}), ENOENT);
  EXPECT_EQ(state_.ev_profiles[1].denied, std::set{a});
  EXPECT_EQ(ev(1, {.replacements = {{a, {}}}}), EINVAL);
  EXPECT_EQ(ev(1, {.replacements = {{a, b}}}), 0);
  EXPECT_TRUE(state_.ev_profiles[1].denied.empty());
}

TEST_F(ProfileRules, FieldsExpandAnExplicitProfilesEvs) {
  ASSERT_EQ(format(1, {kToOnline, EvFormat::ecmp, {{16}}}), 0);
  EvChange change{kToOffline, EvMode::listed, 1, 1};
  change.fields = {{{.width = 17}}};
  EXPECT_EQ(ev(1, change), EINVAL);
  change.fields = {{{.width = 16, .initial = 0xf000, .max = 0xff, .mask = 0x0ff0}}};
  ASSERT_EQ(ev(1, change), 0);
  ASSERT_EQ(ev(1, {.state = kToOnline, .replacements = {{{}, {0, {0xab}}}}}), 0);
  EXPECT_EQ(expanded_evs(state_, state_.ev_profiles[1]).at(0).value, engine::ecmp_ev(0xfab0));
}

TEST_F(ProfileRules, TheDefaultsStayOnline) {
  EXPECT_EQ(format(0, {kToOffline}), EINVAL);
  EXPECT_EQ(cc(0, {kToOffline}), EINVAL);
  EXPECT_EQ(ev(0, {kToOffline}), EINVAL);
  EXPECT_EQ(ev(0, {.count = 4}), EINVAL);
  EXPECT_EQ(ev(0, {.event_mask = 4}), EINVAL);
  EXPECT_EQ(ev(0, {.event_mask = 3, .denials = {{parse_ev("p1/50000")}}}), 0);
}

TEST_F(ProfileRules, CongestionControlNeedsAKnownAlgorithmAndASoundConfiguration) {
  EXPECT_EQ(cc(1, {kToOffline, "dcqcn"}), EINVAL);
  EXPECT_EQ(cc(1, {kToOffline, std::string(control::kNscc)}), 0);
  EXPECT_EQ(cc(1, {kToOnline}), EINVAL);
  EXPECT_EQ(cc(1, {kToOnline, {}, {{.base_rtt = 1000}}}), EINVAL);
  EXPECT_EQ(cc(1, {kToOnline, {}, {{.base_rtt = 1000, .max_cwnd = 9000, .gamma = NAN}}}), EINVAL);
  EXPECT_EQ(cc(1, {kToOnline, {}, {{.base_rtt = 1000, .max_cwnd = 9000}}}), 0);
  EXPECT_EQ(cc(1, {.algorithm = ""}), EINVAL);
  EXPECT_EQ(cc(2, {kToOnline, ""}), 0);
}

TEST(Drains, NeverCloseTheLastPortAndTheMappersYieldFirst) {
  State state;
  state.drain({"nic0.p0", control::Drain::Author::mapper, "", {{.plane = 0}}});
  EXPECT_EQ(state.closed_ports(2), 0b01U);
  state.drain({"p1", control::Drain::Author::administrator, "", {{.plane = 1}}});
  EXPECT_EQ(state.closed_ports(2), 0b10U);
  EXPECT_FALSE(state.undrain("p1", control::Drain::Author::mapper));
  state.disabled_ports = 0b01;
  EXPECT_EQ(state.closed_ports(2), 0b01U);
}

}  // namespace
}  // namespace mrc::test

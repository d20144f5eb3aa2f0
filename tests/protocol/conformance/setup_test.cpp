// EV profiles, memory regions and the limits of the configuration.

#include <cmath>
#include <functional>
#include <set>

#include "pair.hpp"

namespace mrc::engine {
namespace {

using enum EvFormat;
using Fields = std::vector<EvField>;

template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

#define EXPECT_REFUSED(statement, words) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, refusal([&] { statement; }))

std::string address(const EvValue& value, size_t half = 0) {
  IpAddress ip;
  std::copy_n(value.begin() + 16 * half, 16, ip.bytes.begin());
  return to_string(ip);
}

// Covers R9.4.1-1.
TEST(Profiles, AutomaticEvsAreDistinctAndSpreadOverThePlanes) {
  for (const EvFormat format : {ecmp, structured, srv6}) {
    const EvProfile::Pointer profile = EvProfile::automatic(format, 8, 1024);
    std::set<EvValue> values;
    std::set<uint16_t> ports;
    for (unsigned ev = 0; ev < profile->size(); ++ev) {
      EXPECT_EQ(profile->plane(ev), ev / 1024);
      values.insert(profile->value(ev));
      ports.insert(static_cast<uint16_t>(profile->entropy(ev)));
    }
    EXPECT_EQ(values.size(), 8192);
    EXPECT_EQ(ports.size(), 8192);
    EXPECT_GE(*ports.begin(), 49152);
  }
}

// Covers R7.4.3-2.
TEST(Profiles, AnSrv6EvIsLaidOverTheRouteToThePeer) {
  const Ipv6Bytes route = parse_ip_address("fcbb:bb00:1:400:802:c03::").value().bytes;
  const Ipv6Bytes destination = EvProfile::automatic(srv6, 4, 16)->destination(2 * 16 + 9, route);
  EXPECT_EQ(to_string(IpAddress{destination}), "fcbb:bb00:2001:2409:2802:2c03::");
}

// Covers R7.4.3-1, R9.1-1, R9.3.1-2, R9.4.2-1.
TEST(Profiles, AQpSendsOnExactlyTheListedEvs) {
  const auto sent = [](EvFormat format, const std::vector<Ev>& evs) {
    Settings settings{.nic = {.ports = 3}};
    settings.qp.paths.profile = EvProfile::listed(format, evs);
    Pair net(settings);
    std::set<std::pair<int, wire::Entropy>> seen;
    for (const Sent& packet : net.send(20)) seen.emplace(packet.port, packet.entropy);
    EXPECT_EQ(settings.qp.paths.profile->size(), evs.size());
    return seen;
  };
  using Seen = std::set<std::pair<int, wire::Entropy>>;
  EXPECT_EQ(sent(ecmp, {{ecmp_ev(0xc001), 2}, {ecmp_ev(0xc002), 0}}),
            (Seen{{0, 0xc002c002}, {2, 0xc001c001}}));
  EXPECT_EQ(sent(structured, {{structured_ev(0x1234abcd), 1}}), (Seen{{1, 0x1234abcd}}));
  // The route is not echoed, so each needs an entropy of its own.
  EXPECT_EQ(sent(srv6, {{{0xfc, 1}}, {{0xfc, 2}}}).size(), 2);
}

TEST(Profiles, AStructuredEchoMayLackItsFlowLabel) {
  const EvProfile::Pointer profile = EvProfile::listed(structured, {{structured_ev(0x1234abcd)}});
  for (const wire::Entropy echo : {0x1234abcd, 0xabcd}) EXPECT_TRUE(profile->is_echo(0, echo));
  for (const wire::Entropy echo : {0x1235abcd, 0x1234abce}) EXPECT_FALSE(profile->is_echo(0, echo));
}

TEST(Profiles, ACompactEvExpandsFieldByField) {
  const Fields example{{.width = 32, .initial = 0xfcbbbb00},
                       {.width = 16, .initial = 0x0100, .mask = 0x000f},
                       {.width = 16, .initial = 0x0200, .mask = 0x00f0}};
  const std::array<uint8_t, 1> compact{0x5a};
  EXPECT_EQ(address(expand_ev({srv6, {32, 16, 16}}, example, compact)), "fcbb:bb00:105:2a0::");

  const EvValue with_srh = expand_ev({srv6, {96, 48, 16}}, example, compact);
  EXPECT_EQ(address(with_srh), "::fcbb:bb00:0:0");
  EXPECT_EQ(address(with_srh, 1), "105:2a0::");

  // The bits 010 over a scattered mask, which hides the initial value's, then 1101 in a wider field.
  const Fields scattered{{.width = 10, .initial = 0x203, .mask = 0x111}, {.width = 4, .mask = 0xf}};
  EXPECT_EQ(expand_ev({structured, {10, 8, 4}}, scattered, compact), structured_ev(0x212U << 22 | 0xd << 14));
  EXPECT_EQ(expand_ev({ecmp, {16}}, Fields{{.width = 16, .initial = 0xc000, .mask = 0xff}}, compact),
            ecmp_ev(0xc05a));
}

// Covers R9.4.3-1, R9.4.3-3.
TEST(Profiles, GeneratedFieldsStayInRangeAndRepeatOnlyWhenAllValuesAreUsed) {
  const Fields fields{{.width = 8, .initial = 0x80, .min = 3, .max = 7, .mask = 0x0f},
                      {.width = 8, .min = 1, .max = 3, .mask = 0x30}};
  std::set<int> possible;
  for (int first = 3; first <= 7; ++first) {
    for (int second = 1; second <= 3; ++second) possible.insert((0x80 | first) << 8 | second << 4);
  }
  for (const EvFormat format : {ecmp, structured, srv6}) {
    for (const unsigned per_plane : {15, 40}) {
      const EvProfile::Pointer profile = EvProfile::generated({format, {8, 8}}, fields, 2, per_plane, 7);
      ASSERT_EQ(profile->count_on(1), per_plane);
      std::set<int> seen;
      for (unsigned ev = per_plane; ev < profile->size(); ++ev)
        seen.insert(profile->value(ev)[0] << 8 | profile->value(ev)[1]);
      EXPECT_EQ(seen, possible);
    }
  }
  const Fields wide{{.width = 32, .max = ~0U, .mask = ~0U}};
  const auto first = [&](uint64_t seed) {
    return EvProfile::generated({structured, {32}}, wide, 1, 1, seed)->value(0);
  };
  EXPECT_EQ(first(1), first(1));
  EXPECT_NE(first(1), first(2));
}

// Covers R9.4.3-2.
TEST(Profiles, WhatDoesNotFitIsRefused) {
  const auto generate = [](const EvLayout& layout, const Fields& fields) {
    EvProfile::generated(layout, fields, 1, 1, 1);
  };
  for (const auto& [format, bits] : {std::pair{ecmp, 16U}, {structured, 32U}, {srv6, 256U}}) {
    generate({format, {bits - 1, 1}}, {});
    const EvLayout too_wide{format, {bits, 1}};
    EXPECT_REFUSED(generate(too_wide, {}), "fields total");
  }
  EXPECT_REFUSED(generate({ecmp, {8}}, Fields(2)), "2 fields, but its format has 1");
  EXPECT_REFUSED(generate({srv6, {48}}, {{.width = 33}}), "field 0: it is wider than 32 bits");
  EXPECT_REFUSED(generate({ecmp, {8, 4}}, {{}, {.width = 5}}), "field 1: it is wider than the format's");
  EXPECT_REFUSED(generate({ecmp, {8}}, {{.width = 4, .initial = 16}}), "initial value");
  EXPECT_REFUSED(generate({ecmp, {8}}, {{.width = 4, .mask = 16}}), "mask exceeds");
  EXPECT_REFUSED(generate({ecmp, {8}}, {{.width = 4, .max = 4, .mask = 9}}), "maximum needs more bits");
  EXPECT_REFUSED(generate({ecmp, {8}}, {{.width = 4, .min = 2, .max = 1, .mask = 9}}), "minimum is above");
  EXPECT_REFUSED(expand_ev({ecmp, {8}}, Fields{{.width = 4, .mask = 1}}, {}), "fewer bits");

  EXPECT_REFUSED(EvProfile::automatic(ecmp, 0), "0 planes");
  EXPECT_REFUSED(EvProfile::automatic(ecmp, 17), "17 planes");
  EXPECT_REFUSED(EvProfile::automatic(ecmp, 2, 0), "0 EVs");
  EXPECT_REFUSED(EvProfile::automatic(ecmp, 2, 4097), "1 to 4096");
  EXPECT_REFUSED(EvProfile::automatic(srv6, 1, 1025), "1025 spines");
  EXPECT_REFUSED(EvProfile::listed(ecmp, {}), "0 EVs");
  EXPECT_REFUSED(EvProfile::listed(ecmp, std::vector<Ev>(8193)), "8193 EVs");
  EXPECT_REFUSED(EvProfile::listed(ecmp, {{ecmp_ev(1), 16}}), "plane 16");
  EXPECT_REFUSED(EvProfile::listed(ecmp, {{structured_ev(1)}}), "wider than its format's 16 bits");
}

TEST(Configuration, ANicOutsideItsLimitsIsRefused) {
  EXPECT_REFUSED(Nic({.ports = 0}), "the number of planes is 0, but must be from 1 to 16");
  EXPECT_REFUSED(Nic({.ports = 17}), "planes");
  EXPECT_REFUSED(Nic({.profile = EvProfile::automatic(ecmp, 2)}), "last plane");
  EXPECT_REFUSED(Nic({.burst = {.packets = 0}}), "burst");
  EXPECT_REFUSED(Nic({.burst = {.time = -1ns}}), "burst");
  EXPECT_REFUSED(Nic({.jitter = -1ns}), "jitter");
  EXPECT_REFUSED(Nic({.max_message_size = kMaxMessageSize + 1}), "largest message");
}

// Covers R7.4.2-1.
TEST(Configuration, AQpOutsideItsLimitsIsRefusedAndNotCreated) {
  const auto nscc = [](Duration base_rtt) {
    NsccParameters parameters = NsccParameters::derive(100e9, 12us, 4096, true);
    parameters.base_rtt = base_rtt;
    return std::make_shared<const NsccParameters>(parameters);
  };
  const std::vector<std::pair<const char*, std::function<void(QpConfig&)>>> cases = {
      {"the QP number", [](QpConfig& qp) { qp.qpn = 2; }},
      {"the peer's QP number", [](QpConfig& qp) { qp.peer_qpn = 1 << 24; }},
      {"the first PSN", [](QpConfig& qp) { qp.first_sent_psn = wire::Psn{1 << 24}; }},
      {"the peer's first PSN", [](QpConfig& qp) { qp.first_received_psn = wire::Psn{1 << 24}; }},
      {"send queue", [](QpConfig& qp) { qp.send_queue = 1 << 21; }},
      {"receive queue", [](QpConfig& qp) { qp.receive_queue = 1 << 21; }},
      {"MTU is 128", [](QpConfig& qp) { qp.mtu = 128; }},
      {"MTU is 1500", [](QpConfig& qp) { qp.mtu = 1500; }},
      {"MTU is 8192", [](QpConfig& qp) { qp.mtu = 8192; }},
      {"the MPR", [](QpConfig& qp) { qp.local.mpr = 0; }},
      {"the peer's MPR", [](QpConfig& qp) { qp.remote.mpr = 0; }},
      {"ACK timeout", [](QpConfig& qp) { qp.retry.timeout = 25; }},
      {"linear", [](QpConfig& qp) { qp.retry.linear = 8; }},
      {"exponential", [](QpConfig& qp) { qp.retry.exponential = 26; }},
      {"last plane", [](QpConfig& qp) { qp.paths.profile = EvProfile::automatic(ecmp, 2); }},
      {"active EVs", [](QpConfig& qp) { qp.paths.active = 0; }},
      {"spare EVs", [](QpConfig& qp) { qp.paths.spares = 512 - 127; }},
      {"locator", [](QpConfig& qp) { qp.paths.locator_bytes = 3; }},
      {"base RTT", [](QpConfig& qp) { qp.congestion.base_rtt = 0ns; }},
      {"largest window", [](QpConfig& qp) { qp.congestion.max_window = 0; }},
      {"line rate", [](QpConfig& qp) { qp.congestion.line_rate = std::nan(""); }},
      {"need a line rate", [&](QpConfig& qp) { qp.congestion.parameters = nscc(12us); }},
      {"NSCC's base RTT",
       [&](QpConfig& qp) { qp.congestion = {.line_rate = 1e9, .parameters = nscc(0us)}; }}};
  Nic nic({});
  const QpConfig valid{.qpn = 3, .peer_qpn = 3};
  for (const auto& spoiler : cases) {
    QpConfig config = valid;
    spoiler.second(config);
    EXPECT_REFUSED(nic.create_qp(0ns, config), spoiler.first);
  }
  nic.create_qp(0ns, valid);
  EXPECT_REFUSED(nic.create_qp(0ns, valid), "QP number 3 is in use");
}

// Covers R11.1-1, R11.1-2.
TEST(Configuration, ThousandsOfQpsCanEachHaveTheLargestAdvisedWindows) {
  Nic nic({});
  const Capabilities large{.mpr = 32, .max_immediates = 32};
  const auto number = [](uint32_t index) { return 3 + index * 24; };
  for (uint32_t index = 0; index < 2000; ++index)
    nic.create_qp(0ns, {.qpn = number(index), .peer_qpn = 3, .local = large, .remote = large});
  for (uint32_t index = 0; index < 2000; index += 3) nic.destroy_qp(number(index));
  for (uint32_t index = 0; index < 2000; ++index)
    EXPECT_EQ(nic.find_qp(number(index)) == nullptr, index % 3 == 0);
}

// Covers R6.2.2.2-4.
TEST(Regions, AWriteResolvesExactlyIfItLiesInsideByWideArithmetic) {
  __extension__ using Wide = unsigned __int128;
  Random random(1);
  const auto near = [&](uint64_t point) { return point + random.below(9) - 4; };
  const auto extreme = [&] { return near(uint64_t{random.below(4)} << 62); };
  int inside_count = 0;
  for (int round = 0; round < 100'000; ++round) {
    const Region region{.address = extreme(), .size = extreme(), .destination = 1000, .key = 5};
    Regions regions;
    const Wide end = Wide{region.address} + region.size;
    ASSERT_EQ(regions.add(region), end >> 64 == 0);
    const uint64_t address = near(random.chance(0.5) ? region.address : region.address + region.size);
    const uint64_t size = random.chance(0.5) ? extreme() : near(region.address + region.size - address);
    const bool inside = end >> 64 == 0 && address >= region.address && Wide{address} + size <= end;
    ASSERT_EQ(regions.resolve(5, 0, address, size),
              inside ? std::optional{1000 + address - region.address} : std::nullopt);
    inside_count += inside;
  }
  EXPECT_GT(inside_count, 5000);
}

TEST(Regions, KeysAreUniqueAndEndWithTheirRegion) {
  Regions regions;
  for (const uint32_t key : {5, 1, 9}) EXPECT_TRUE(regions.add({.size = 8, .destination = key, .key = key}));
  EXPECT_FALSE(regions.add({.size = 8, .key = 5}));
  regions.remove(5);
  regions.remove(6);
  for (uint32_t key = 0; key < 11; ++key)
    EXPECT_EQ(regions.resolve(key, 0, 0, 8),
              key == 1 || key == 9 ? std::optional<uint64_t>{key} : std::nullopt);
}

}  // namespace
}  // namespace mrc::engine

// Whole frames, and what switches do to them.

#include <gtest/gtest.h>

#include <algorithm>

#include "protocol/wire/bytes.hpp"
#include "protocol/wire/switching.hpp"
#include "samples.hpp"
#include "softmrc/error.hpp"

namespace mrc::wire {
namespace {

using namespace samples;

constexpr DscpMap kDscps;

// The sample Write from the UDP header through the pad.
constexpr std::string_view kUdpWrite =
    "c001136b 00380000 ca30ffff 00111213 10212223 00005152 61620001 3132333435363738 41424344 00000005 "
    "706c616e 65000000";
constexpr std::string_view kIpv4Header = "456a004c 00004000 40112635 0a000001 0a000002";
constexpr std::string_view kIpv6Header =
    "66a01234 00381140 fd010000000000000000000000000001 fd010000000000000000000000000002";
constexpr std::string_view kIpv4Icrc = "faa684d1";
constexpr std::string_view kIpv6Icrc = "fbdb1b8f";
constexpr std::string_view kOuterAddresses =
    "fd000001000100000000000000000000 fd000001000a000b0000000000000000";

void expect_frame(const Frame& frame, std::initializer_list<std::string_view> after_mac_addresses) {
  std::string expected = "02000000000b02000000000a";
  for (const std::string_view part : after_mac_addresses) expected += hex(part);
  EXPECT_EQ(to_hex(encode(frame)), expected);
}

Frame decoded(std::span<const uint8_t> bytes, const ReceiveSettings& settings = {}) {
  Frame frame;
  EXPECT_STREQ(describe(decode_frame(bytes, settings, frame)), describe(DecodeStatus::ok));
  return frame;
}

DecodeStatus status_of(std::span<const uint8_t> bytes, const ReceiveSettings& settings = {}) {
  Frame frame;
  return decode_frame(bytes, settings, frame);
}

Bytes trimmed(Bytes bytes, Trim where = Trim::in_fabric, const DscpMap& dscps = kDscps) {
  bytes.resize(trim_frame(bytes, dscps, where).size());
  return bytes;
}

// Covers R7.4.3-1, R7.5.5.2-2, R7.5.5.2-3, R9.1-1.
TEST(FrameLayout, Ipv4CarriesTheEvInTheSourcePort) {
  const Frame frame = write_frame(Carrier::ipv4);
  expect_frame(frame, {"0800", kIpv4Header, kUdpWrite, kIpv4Icrc});
  EXPECT_EQ(decoded(encode(frame)).encapsulation.entropy(), 0xc001U);
}

// Covers R7.4.3-1, R7.5.5.2-2, R7.5.5.2-3, R9.1-1.
TEST(FrameLayout, Ipv6CarriesTheEvInFlowLabelAndSourcePort) {
  Frame frame = write_frame(Carrier::ipv6);
  expect_frame(frame, {"86dd", kIpv6Header, kUdpWrite, kIpv6Icrc});
  frame.encapsulation.ip.flow_label |= 0xf0000;
  EXPECT_EQ(decoded(encode(frame)).encapsulation.entropy(), 0x1234c001U);
}

// Covers R7.4.3-2, R9.2-2, R9.3.5-1.
TEST(FrameLayout, Srv6CarriesTheEvInTheOuterDestinationAndSrh) {
  expect_frame(write_frame(Carrier::srv6),
               {"86dd 66a00000 00602940", kOuterAddresses, kIpv6Header, kUdpWrite, kIpv6Icrc});
  expect_frame(write_frame(Carrier::srv6_around_ipv4),
               {"86dd 66a00000 004c0440", kOuterAddresses, kIpv4Header, kUdpWrite, kIpv4Icrc});
  expect_frame(write_frame(Carrier::srv6_with_srh),
               {"86dd 66a00000 00782b40", kOuterAddresses,
                "29020401 00000000 fd000001000c000d0000000000000000", kIpv6Header, kUdpWrite, kIpv6Icrc});
}

TEST(FrameLayout, VlanTag) {
  Frame frame = write_frame(Carrier::ipv4);
  frame.encapsulation.ethernet.vlan_tag = 0x6064;
  expect_frame(frame, {"81006064 0800", kIpv4Header, kUdpWrite, kIpv4Icrc});
  EXPECT_EQ(decoded(trimmed(encode(frame))).encapsulation.ethernet.vlan_tag, 0x6064);
}

// Covers R7.5.5.1-6.
TEST(FrameLayout, EachTrafficClassHasItsDscp) {
  const DscpMap dscps{.no_trim = 1,
                      .trimmable = 2,
                      .trimmable_retransmit = 3,
                      .control = 6,
                      .trimmed = 4,
                      .trimmed_last_hop = 5};
  using enum TrafficClass;
  uint8_t dscp = 0;
  for (const auto traffic_class :
       {no_trim, trimmable, trimmable_retransmit, trimmed, trimmed_last_hop, control}) {
    Frame frame = write_frame(Carrier::ipv4);
    frame.encapsulation.set_traffic_class(traffic_class, dscps);
    EXPECT_EQ(encode(frame)[15], ++dscp << 2 | (traffic_class == control ? 0 : 2));
  }
}

// Covers R7.5.5.2-1.
TEST(FrameDecoding, UdpPortIs4971UnlessConfigured) {
  Frame frame = write_frame(Carrier::ipv6);
  EXPECT_EQ(decoded(encode(frame)).encapsulation.destination_port, 4971);
  frame.encapsulation.destination_port = 4791;
  EXPECT_EQ(status_of(encode(frame)), DecodeStatus::not_mrc);
  EXPECT_EQ(status_of(encode(frame), {.udp_port = 4791}), DecodeStatus::ok);
  EXPECT_EQ(status_of(encode(frame), {.udp_port = std::nullopt}), DecodeStatus::ok);
}

// Covers R9.3.5.1-1, R9.3.5.1-2.
TEST(FrameDecoding, AcceptsAPacketWithOrWithoutItsEnvelope) {
  for (const Carrier carrier : {Carrier::srv6, Carrier::srv6_with_srh, Carrier::srv6_around_ipv4}) {
    Frame frame = write_frame(carrier);
    const Bytes enveloped = encode(frame);
    EXPECT_TRUE(decoded(enveloped).packet == frame.packet);
    frame.encapsulation.envelope.reset();
    const Bytes bare = encode(frame);
    EXPECT_TRUE(decoded(bare).packet == frame.packet);
  }
}

// Covers R9.2-1.
TEST(FrameDecoding, RefusesASecondOrMalformedSrh) {
  // Next header, length, type, Segments Left and Last Entry.
  for (const auto& [at, byte] : {std::pair{0, 43}, {1, 1}, {2, 0}, {3, 2}, {4, 1}}) {
    Bytes bytes = encode(write_frame(Carrier::srv6_with_srh));
    bytes[54 + at] = static_cast<uint8_t>(byte);
    EXPECT_EQ(status_of(bytes), DecodeStatus::bad_routing_header) << at;
  }
}

TEST(FrameDecoding, NamesWhatIsWrong) {
  using enum DecodeStatus;
  const auto status_with = [](size_t at, uint8_t byte) {
    Bytes bytes = encode(write_frame(Carrier::ipv4));
    bytes[at] = byte;
    set_payload_size(&bytes[14], 56);  // renews the checksum
    return status_of(bytes);
  };
  EXPECT_EQ(status_with(13, 0x06), not_mrc);        // ARP
  EXPECT_EQ(status_with(23, 6), not_mrc);           // TCP
  EXPECT_EQ(status_with(14, 0x46), bad_ip_header);  // options
  EXPECT_EQ(status_with(20, 0x20), bad_ip_header);  // a first fragment
  EXPECT_EQ(status_with(21, 0x01), bad_ip_header);  // a later one
  EXPECT_EQ(status_with(39, 60), bad_length);       // UDP
  EXPECT_EQ(status_with(19, 1), bad_icrc);          // identification
}

TEST(FrameDecoding, IgnoresBytesAfterTheIpPacket) {
  for (const Carrier carrier : kCarriers) {
    Bytes bytes = encode(write_frame(carrier));
    bytes.resize(bytes.size() + 6, 0xee);
    EXPECT_EQ(to_hex(decoded(bytes).payload), to_hex(kPayload));
  }
}

TEST(FrameDecoding, IcrcIgnoresWhatSwitchesRewrite) {
  for (const Carrier carrier : kCarriers) {
    Frame frame = write_frame(carrier);
    const Bytes original = encode(frame);
    IpHeader& ip = frame.encapsulation.ip;
    ip = {.source = ip.source,
          .destination = ip.destination,
          .flow_label = 0xfedcb,
          .dscp = 5,
          .ecn = Ecn::congested,
          .hop_limit = 3};
    Bytes bytes = encode(frame);
    EXPECT_EQ(load32(&bytes[bytes.size() - 4]), load32(&original[bytes.size() - 4]));
    store16(&bytes[frame.encapsulation.udp_offset() + 6], 0xabcd);
    bytes[frame.encapsulation.bth_offset() + 4] = 0xc0;
    EXPECT_EQ(status_of(bytes), DecodeStatus::ok);
  }
}

TEST(FrameDecoding, EveryTruncationIsRefused) {
  for (const Carrier carrier : kCarriers)
    for (const Bytes& whole : {encode(write_frame(carrier)), trimmed(encode(write_frame(carrier)))})
      for (size_t size = 0; size < whole.size(); ++size)
        ASSERT_EQ(status_of(Bytes{whole.data(), &whole[size]}), DecodeStatus::truncated) << size;
}

TEST(FrameDecoding, EveryBitFlipIsRefusedOrHarmless) {
  for (const Carrier carrier : kCarriers) {
    const Frame sent = write_frame(carrier);
    for (uint32_t bit = 0; bit < 8 * frame_size(sent); ++bit) {
      Bytes bytes = encode(sent);
      bytes[bit / 8] ^= static_cast<uint8_t>(1 << bit % 8);
      Frame frame;
      if (decode_frame(bytes, {}, frame) != DecodeStatus::ok) continue;
      ASSERT_TRUE(frame.packet == sent.packet && to_hex(frame.payload) == to_hex(kPayload)) << bit;
      ASSERT_TRUE(frame.encapsulation.ip.source == sent.encapsulation.ip.source) << bit;
      ASSERT_TRUE(frame.encapsulation.ip.destination == sent.encapsulation.ip.destination) << bit;
      ASSERT_EQ(frame.encapsulation.source_port, sent.encapsulation.source_port) << bit;
    }
  }
}

// Covers R7.5.3-1, R7.5.5.2-4.
TEST(Trimming, KeepsEverythingThroughTheTseth) {
  for (const auto& [carrier, size] : {std::pair{Carrier::ipv4, 62U},
                                      {Carrier::ipv6, 82U},
                                      {Carrier::srv6, 122U},
                                      {Carrier::srv6_with_srh, 146U}}) {
    const Bytes whole = encode(write_frame(carrier));
    const Bytes cut = trimmed(whole);
    ASSERT_EQ(cut.size(), size);
    const bool v4 = carrier == Carrier::ipv4;
    EXPECT_EQ(load16(&cut[v4 ? 16 : 18]), size - (v4 ? 14 : 54));
    const size_t addresses_at = v4 ? 26 : 22;
    EXPECT_TRUE(std::equal(cut.begin() + addresses_at, cut.end(), whole.begin() + addresses_at));
    EXPECT_EQ(load16(&cut[size - 24]), 56);
    EXPECT_EQ(to_hex(encode(decoded(cut))), to_hex(cut));
  }
}

// Covers R7.5.3-2, R7.5.3-14.
TEST(Trimming, IsRecognisedByTheConfiguredDscp) {
  const DscpMap dscps{.trimmed = 11, .trimmed_last_hop = 12};
  for (const Carrier carrier : kCarriers) {
    for (const Trim where : {Trim::in_fabric, Trim::last_hop}) {
      const Bytes cut = trimmed(encode(write_frame(carrier)), where, dscps);
      const Frame frame = decoded(cut, {dscps});
      EXPECT_EQ(frame.trim, where);
      EXPECT_EQ(frame.packet.bth.psn, Psn{0x212223});
      EXPECT_EQ(std::get<Write>(frame.packet.body).timestamp.ticks, 0x6162);
      EXPECT_EQ(payload_size(frame.packet), kPayload.size());
      EXPECT_NE(status_of(cut), DecodeStatus::ok);
    }
  }
}

// Covers R7.5.3-2.
TEST(Trimming, ToleratesAStaleIpLengthAndAnUncutFrame) {
  for (const Carrier carrier : kCarriers) {
    const Frame sent = write_frame(carrier);
    Bytes bytes = encode(sent);
    set_dscp_and_ecn(&bytes[14], kDscps.trimmed, Ecn::capable);
    for (size_t size = sent.encapsulation.bth_offset() + 20; size <= bytes.size(); ++size) {
      const Frame frame = decoded(std::span{bytes}.first(size));
      ASSERT_EQ(frame.trim, Trim::in_fabric);
      ASSERT_TRUE(frame.payload.empty());
    }
  }
}

TEST(Trimming, LeavesOtherClassesAlone) {
  for (const auto traffic_class : {TrafficClass::no_trim, TrafficClass::control, TrafficClass::trimmed}) {
    Frame frame = write_frame(Carrier::ipv6);
    frame.encapsulation.set_traffic_class(traffic_class, kDscps);
    Bytes bytes = encode(frame);
    EXPECT_TRUE(trim_frame(bytes, kDscps, Trim::last_hop).empty());
    EXPECT_EQ(bytes, encode(frame));
  }
}

// Covers R7.5.5.6-1.
TEST(Trimming, OnlyATrimNackStatesTheLengthOfItsTrigger) {
  for (const auto reason : {NackReason::trimmed, NackReason::trimmed_last_hop, NackReason::no_resource}) {
    const Frame frame{encapsulation(Carrier::ipv6),
                      {{.opcode = Opcode::nack}, Nack{.trimmed_udp_length = 4144, .reason = reason}}};
    const Bytes bytes = encode(frame);
    EXPECT_EQ(load16(&bytes[18]), 44);
    EXPECT_EQ(load16(&bytes[58]), is_trim(reason) ? 4144 : 44);
    EXPECT_EQ(std::get<Nack>(decoded(bytes).packet.body).trimmed_udp_length, is_trim(reason) ? 4144 : 0);
  }
}

TEST(Marking, TheOuterHeaderDecides) {
  Frame frame = write_frame(Carrier::srv6);
  frame.encapsulation.ip.ecn = Ecn::congested;
  frame.encapsulation.ip.dscp = kDscps.trimmed;
  EXPECT_FALSE(decoded(encode(frame)).encapsulation.congested());
  EXPECT_EQ(decoded(encode(frame)).trim, Trim::none);
}

TEST(Marking, MarksAndTrimsAreReadAlikeWithAndWithoutAnEnvelope) {
  for (const Carrier carrier : {Carrier::srv6_with_srh, Carrier::srv6_around_ipv4}) {
    Bytes bytes = encode(write_frame(carrier));
    Bytes bare = encode(write_frame(carrier == Carrier::srv6_with_srh ? Carrier::ipv6 : Carrier::ipv4));
    ASSERT_TRUE(mark_congestion(bytes, kDscps) && mark_congestion(bare, kDscps));
    EXPECT_TRUE(decoded(bytes).encapsulation.congested() && decoded(bare).encapsulation.congested());
    bytes = trimmed(bytes);
    bare = trimmed(bare);
    EXPECT_NE(decoded(bytes).trim, Trim::none);
    EXPECT_EQ(decoded(bytes).trim, decoded(bare).trim);
    EXPECT_EQ(decoded(bytes).encapsulation.congested(), decoded(bare).encapsulation.congested());
    EXPECT_TRUE(decoded(bytes).packet == decoded(bare).packet);
  }
}

TEST(Marking, SparesTrimmedAndControlFrames) {
  Frame frame = write_frame(Carrier::ipv4);
  Bytes bytes = trimmed(encode(frame));
  EXPECT_FALSE(mark_congestion(bytes, kDscps));
  frame.encapsulation.set_traffic_class(TrafficClass::control, kDscps);
  bytes = encode(frame);
  EXPECT_FALSE(mark_congestion(bytes, kDscps));
  EXPECT_EQ(bytes, encode(frame));
}

// Covers R9.3.5-1.
TEST(Usid, FullContainersShiftToTheirLastHop) {
  const std::array<Usid, 7> hops{0x0100, 2, 3, 4, 5, 6, 0xe007};
  EXPECT_EQ(make_container(UsidFormat::f1616, 0xfd00, hops), address("fd00:100:2:3:4:5:6:e007").bytes);
  EXPECT_EQ(make_container(UsidFormat::f3216, 0xfd000001, {hops.data(), 6}),
            address("fd00:1:100:2:3:4:5:6").bytes);
  for (const auto format : {UsidFormat::f3216, UsidFormat::f1616}) {
    const uint32_t count = usid_capacity(format);
    Ipv6Bytes container = make_container(format, 0xfd00, {hops.data(), count});
    for (uint32_t hop = 0; hop < count; ++hop) {
      EXPECT_EQ(usid_at(format, container, 0), hops[hop]);
      EXPECT_EQ(usid_at(format, container, count - hop - 1), hops[count - 1]);
      EXPECT_EQ(usid_at(format, container, count - hop), 0);
      EXPECT_EQ(shift_usids(format, container), hop + 1 < count);
      EXPECT_EQ(locator_block(format, container), 0xfd00U);
    }
  }
}

TEST(Usid, RefusesPathsThatAContainerCannotHold) {
  EXPECT_THROW(make_container(UsidFormat::f3216, 1, std::vector<Usid>(7, 1)), BadInput);
  EXPECT_THROW(make_container(UsidFormat::f3216, 1, std::vector<Usid>{1, 0, 2}), BadInput);
  EXPECT_THROW(make_container(UsidFormat::f1616, 0x10000, {}), BadInput);
}

void expect_step(Bytes& bytes, UsidStep step, std::string_view destination) {
  EXPECT_EQ(advance_destination(bytes, UsidFormat::f3216), step);
  EXPECT_EQ(to_string(decoded(bytes).encapsulation.outermost().destination), destination);
}

// Covers R9.2-2, R9.3.5-1.
TEST(Usid, APathContinuesInTheSrh) {
  Bytes bytes = encode(write_frame(Carrier::srv6_with_srh));
  expect_step(bytes, UsidStep::shifted, "fd00:1:b::");
  expect_step(bytes, UsidStep::next_container, "fd00:1:c:d::");
  expect_step(bytes, UsidStep::shifted, "fd00:1:d::");
  expect_step(bytes, UsidStep::path_ended, "fd00:1:d::");
}

// Covers R9.2-2.
TEST(Usid, ACopyInTheSrhIsNotFollowed) {
  Frame with_copy = write_frame(Carrier::srv6);
  Envelope& envelope = *with_copy.encapsulation.envelope;
  envelope.routing = RoutingHeader{.segments = envelope.ip.destination.bytes};
  for (Bytes bytes : {encode(with_copy), encode(write_frame(Carrier::srv6))}) {
    expect_step(bytes, UsidStep::shifted, "fd00:1:b::");
    expect_step(bytes, UsidStep::path_ended, "fd00:1:b::");
  }
}

}  // namespace
}  // namespace mrc::wire

// Whole frames, as a receiver, a switch and the capture explainer see them. An input is a byte that says
// how much a capture left out, and then the frame.

#include "fabric/capture/explain.hpp"
#include "fabric/capture/samples.hpp"
#include "fabric/capture/summary.hpp"
#include "fabric/model/switch.hpp"
#include "protocol/wire/switching.hpp"
#include "target.hpp"

namespace mrc::fuzz::frames {
namespace {

using namespace wire;
using samples::Bytes;

constexpr ReceiveSettings kAnyPort{.udp_port = std::nullopt};

// Of any IPv4 header, alone or in an envelope, since mutation would seldom get it right.
void mend_checksums(Bytes& bytes) {
  constexpr size_t kSize = 20;
  for (const size_t at : {14, 18, 54, 58, 78}) {
    if (bytes.size() < at + kSize || bytes[at] != 0x45) continue;
    store16(&bytes[at + 10], 0);
    uint32_t sum = 0;
    for (size_t word = 0; word < kSize; word += 2) sum += load16(&bytes[at + word]);
    while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
    store16(&bytes[at + 10], static_cast<uint16_t>(~sum));
  }
}

Frame decoded(std::span<const uint8_t> bytes) {
  Frame frame;
  MRC_CHECK(decode_frame(bytes, kAnyPort, frame) == DecodeStatus::ok);
  return frame;
}

bool says_the_same(const Frame& one, const Frame& other) {
  return one.packet == other.packet && one.trim == other.trim &&
         one.encapsulation.entropy() == other.encapsulation.entropy() &&
         std::equal(one.payload.begin(), one.payload.end(), other.payload.begin(), other.payload.end());
}

fabric::Verdict forward(Bytes& bytes) {
  static const fabric::Topology topology{{.nics = 16, .nics_per_leaf = 4}};
  static fabric::Switch leaf{
      fabric::make_switch_table(topology, {fabric::Tier::leaf, 2, 0}, fabric::Forwarding::srv6)};
  return leaf.forward(bytes);
}

void check_refusals_change_nothing(const Bytes& bytes) {
  const auto check = [&](auto is_refused) {
    Bytes copy = bytes;
    MRC_CHECK(!is_refused(copy) || copy == bytes);
  };
  check([](Bytes& copy) { return trim_frame(copy, {}, Trim::in_fabric).empty(); });
  check([](Bytes& copy) { return !mark_congestion(copy, {}); });
  for (const UsidFormat format : {UsidFormat::f3216, UsidFormat::f1616})
    check([&](Bytes& copy) { return advance_destination(copy, format) == UsidStep::malformed; });
  Bytes copy = bytes;
  forward(copy);
}

// `sound` decodes. Whatever a switch does to it, it must still.
void check_switching(const Bytes& sound) {
  const Frame frame = decoded(sound);
  Bytes copy = sound;
  if (mark_congestion(copy, {})) MRC_CHECK(decoded(copy).encapsulation.congested());
  if (frame.encapsulation.envelope) advance_destination(copy, UsidFormat::f3216);
  MRC_CHECK(says_the_same(decoded(copy), frame));

  copy = sound;
  const auto trimmed = trim_frame(copy, {}, Trim::last_hop);
  if (!trimmed.empty() && is_write(frame.packet.bth.opcode)) {
    const Frame rest = decoded(trimmed);
    MRC_CHECK(rest.trim == Trim::last_hop && rest.packet.bth == frame.packet.bth &&
              payload_size(rest.packet) == payload_size(frame.packet));
  }
}

void check_explanations(const Bytes& bytes, uint32_t missing) {
  const capture::Record record{
      .number = 1, .size = static_cast<uint32_t>(bytes.size()) + missing, .bytes = bytes, .missing = missing};
  const capture::Dissection dissection = capture::Dissector().dissect(record);
  for (const capture::Sighting& sighting : dissection.packets) {
    const std::string line = explain(record, sighting, {});
    MRC_CHECK(line.find('\n') == line.size() - 1);
    MRC_CHECK(explain_fields(record, sighting).ends_with('\n'));
  }
  capture::Summary summary;
  summary.add(record, dissection);
  MRC_CHECK(summary.packets() == dissection.packets.size() && !summary.text().empty());

  Frame frame;
  if (missing == 0 && decode_frame(bytes, {}, frame) == DecodeStatus::ok && frame.trim == Trim::none) {
    if (auto* nack = std::get_if<Nack>(&frame.packet.body)) nack->trimmed_udp_length = 0;  // shown apart
    MRC_CHECK(dissection.packets.size() == 1 && dissection.packets[0].packet == frame.packet &&
              dissection.packets[0].icrc_ok == true);
  }
}

void test(std::string_view input) {
  Script script(input);
  const uint32_t missing = script.byte();
  const std::string_view rest = script.rest();
  Bytes bytes(rest.begin(), rest.end());
  check_refusals_change_nothing(bytes);
  mend_checksums(bytes);
  check_refusals_change_nothing(bytes);
  check_explanations(bytes, missing * missing);

  // Writing the frame again gives it a right iCRC.
  Frame frame;
  const DecodeStatus status = decode_frame(bytes, kAnyPort, frame);
  if ((status != DecodeStatus::ok && status != DecodeStatus::bad_icrc) || frame.trim != Trim::none) return;
  // A stated length of zero cannot be written again: to the encoder it stands for the NACK's own.
  auto* const nack = std::get_if<Nack>(&frame.packet.body);
  if (nack != nullptr && is_trim(nack->reason) && nack->trimmed_udp_length == 0)
    nack->trimmed_udp_length = static_cast<uint16_t>(udp_size(frame.packet));
  const Bytes sound = samples::encode(frame);
  MRC_CHECK(says_the_same(decoded(sound), frame) && samples::encode(decoded(sound)) == sound);
  check_switching(sound);
  check_explanations(sound, 0);
}

Seeds seeds() {
  using capture::samples::middle_packet;
  const std::array packets{
      samples::write_frame(samples::Carrier::ipv6).packet,
      Packet{{Opcode::write_last_immediate}, Write{.message_size = 300, .payload_size = 44}},
      Packet{{Opcode::ack}, Ack{}},
      Packet{{Opcode::sack}, Sack{.bitmap = 0b1101}},
      Packet{{Opcode::nack}, Nack{.trimmed_udp_length = 300, .reason = NackReason::trimmed}},
      Packet{{Opcode::probe}, Probe{}},
      Packet{{Opcode::endpoint_request}, EndpointRequest{.filler_size = 8, .op = EndpointOp::ev_probe}},
      Packet{{Opcode::endpoint_response}, EndpointResponse{}}};
  const capture::samples::FabricPath path;
  std::vector<Encapsulation> ways{path.at(0, true)};
  for (const samples::Carrier carrier : samples::kCarriers) ways.push_back(samples::encapsulation(carrier));

  Seeds seeds;
  const auto add = [&](std::span<const uint8_t> frame) {
    seeds.push_back('\0' + std::string(frame.begin(), frame.end()));
  };
  for (const Encapsulation& headers : ways) {
    for (const Packet& packet : packets) add(capture::samples::encode(headers, packet));
    Bytes frame = capture::samples::encode(headers, middle_packet(1));
    add(trim_frame(frame, {}, Trim::in_fabric));
    if (!headers.envelope) add(capture::samples::join(headers, {middle_packet(1), middle_packet(2)}));
  }
  return seeds;
}

}  // namespace
}  // namespace mrc::fuzz::frames

const mrc::fuzz::Target mrc::fuzz::kFrames{"frames", frames::test, frames::seeds, 1400, false};

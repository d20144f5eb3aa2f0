#pragma once

// Two datapaths in virtual time, with QPs made as verbs programs make them, and a test in place of the
// cables.

#include <gtest/gtest.h>

#include "device/datapath/datapath.hpp"
#include "device/frames/frames.hpp"
#include "device/links/frames/attachment.hpp"
#include "device/links/frames/memory_port.hpp"

namespace mrc::test {

struct TappedEnd {
  static constexpr unsigned kPlanes = 2;
  static constexpr uint32_t kKey = 77;

  static IpAddress address_of(unsigned host, unsigned plane) {
    return parse_ip_address("fd00:" + std::to_string(plane) + "::" + std::to_string(host)).value();
  }

  DeviceOptions plug_in() {
    auto attachment = std::make_shared<Attachment>();
    attachment->routes.forwarding = engine::EvFormat::ecmp;
    attachment->udp_port = wire::kDefaultUdpPort;
    for (unsigned plane = 0; plane < kPlanes; ++plane) {
      const auto cable = device::MemoryCable::make(4400);
      attachment->routes.ports.push_back({.address = address_of(number, plane)});
      attachment->ports.push_back(std::make_unique<device::MemoryPort>(cable, device::MemoryCable::nic_end));
      cables.push_back(std::make_unique<device::MemoryPort>(cable, device::MemoryCable::switch_end));
    }
    return {.attachment = attachment};
  }

  // With no token it is plain.
  TappedEnd(unsigned host, const std::string& token) : number(host), datapath(plug_in()) {
    datapath.start_key_agreement(token, [this](const std::string& what) { complaints += what + "\n"; });
    std::vector<SocketAddress> addresses(kPlanes);
    for (unsigned plane = 0; plane < kPlanes; ++plane)
      addresses[plane] = {address_of(3 - host, plane), wire::kDefaultUdpPort};
    config = {.qpn = qpn(),
              .peer_qpn = 300 - qpn(),
              .peer = datapath.peers().acquire(1, addresses),
              .retry = {.exponential = engine::RetryConfig::kForever, .stall_timeout_ms = 5000},
              .encrypted = !token.empty()};
    datapath.policy().configure({}, config);
    connect({});
    datapath.nic().regions().add(
        {.size = memory.size(), .destination = reinterpret_cast<uintptr_t>(memory.data()), .key = kKey});
  }

  void connect(Time now) {
    datapath.nic().create_qp(now, config);
    if (config.encrypted) datapath.key_agreement().add(now, qpn());
  }

  // From RESET back to RTS, with the PSNs that the peer has reached.
  void reset(Time now, uint32_t packets_sent, uint32_t packets_received) {
    datapath.key_agreement().remove(qpn());
    datapath.nic().destroy_qp(qpn());
    config.first_sent_psn = wire::Psn{packets_sent};
    config.first_received_psn = wire::Psn{packets_received};
    connect(now);
  }

  uint32_t qpn() const { return 100 * number; }
  const engine::Qp& qp() { return *datapath.nic().find_qp(qpn()); }

  void write(Time now, const Bytes& data) {
    datapath.nic().post(now, qpn(),
                        {.source = reinterpret_cast<uintptr_t>(data.data()),
                         .key = kKey,
                         .size = static_cast<uint32_t>(data.size())});
    if (qp().is_held) datapath.key_agreement().on_write_posted(now, qpn());
  }

  bool holds(const Bytes& data) const { return std::equal(data.begin(), data.end(), memory.begin()); }

  unsigned number;
  std::vector<std::unique_ptr<device::MemoryPort>> cables;
  device::Datapath datapath;
  engine::QpConfig config;
  Bytes memory = Bytes(1 << 16);
  std::string complaints;
};

struct TappedPair {
  explicit TappedPair(const std::string& first_token = "sesame", const std::string& second_token = "sesame")
      : a(1, first_token), b(2, second_token) {}

  void inject(TappedEnd& to, const Bytes& frame, unsigned plane) const {
    ASSERT_TRUE(put(*to.cables[plane], frame));
    to.cables[plane]->flush();
    to.datapath.receive(now);
  }

  void step() {
    for (TappedEnd* from : {&a, &b}) {
      from->datapath.receive(now);
      from->datapath.send(now);
      for (unsigned plane = 0; plane < TappedEnd::kPlanes; ++plane) {
        for (Bytes& frame : take_all(*from->cables[plane])) {
          TappedEnd& to = from == &a ? b : a;
          if (!tap || tap(to, frame, plane)) inject(to, frame, plane);
        }
      }
    }
    const bool is_busy = a.datapath.nic().may_have_packets() || b.datapath.nic().may_have_packets();
    now = std::clamp(std::min(a.datapath.deadline(), b.datapath.deadline()), now + 1us,
                     now + (is_busy ? 1us : 10ms));
  }

  Status next_status(TappedEnd& end) {
    for (int steps = 0; steps < 100'000 && !end.datapath.nic().has_completions(); ++steps) step();
    return end.datapath.nic().poll_completion().value().status;
  }

  Status write(const Bytes& data) {
    a.write(now, data);
    return next_status(a);
  }

  TappedEnd a;
  TappedEnd b;
  Time now{};
  // Sees each frame on its way, may change it, and says whether it arrives.
  std::function<bool(TappedEnd& to, Bytes& frame, unsigned plane)> tap;
};

}  // namespace mrc::test

// Devices on UDP sockets under their controller.

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "device/control/controlled.hpp"
#include "device/control/server.hpp"
#include "device/datapath/endpoint_calls.hpp"
#include "device/links/udp/udp_socket.hpp"
#include "device/planes/peer_addresses.hpp"

namespace mrc::test {
namespace {

using control::EventStream;
using engine::EvState;

// Addresses of this process alone, so that fixed ports are free in tests that run side by side.
DeviceOptions own_planes(unsigned host, uint16_t udp_port = 0) {
  DeviceOptions options{.planes = {}, .udp_port = udp_port, .burst = 1};
  for (const unsigned plane : {0, 1})
    options.planes.push_back(
        fmt::format("127.{}.{}.{}", 1 + plane + getpid() / 256 % 100 * 2, getpid() % 256, host));
  return options;
}

// Stands in for a peer, and notes the source ports of what it is sent.
class Sink {
 public:
  Sink() {
    for (const device::LocalPlane& plane : device::find_planes(own_planes(2).planes))
      addresses.emplace_back(plane.ip, sockets_.emplace_back(plane, 0).port());
  }

  bool sees(size_t count) {
    return eventually([&] {
      for (size_t plane = 0; plane < sockets_.size(); ++plane) {
        SocketAddress from;
        socklen_t size = sizeof from;
        while (recvfrom(sockets_[plane].get(), nullptr, 0, 0, from.get(), &size) >= 0)
          seen.insert(fmt::format("p{}/{}", plane, from.port()));
      }
      return seen.size() >= count;
    });
  }

  std::vector<SocketAddress> addresses;
  std::set<std::string> seen;

 private:
  std::vector<device::UdpSocket> sockets_;
};

class UdpDevice : public Controlled {
 protected:
  void change(const std::function<void(State&)>& edit) const {
    ASSERT_EQ(change_device(a_.store, edit).applied, 1U);
  }
  void change_evs(control::ProfileId id, const EvChange& evs) const {
    change([&](State& state) { modify(state, id, evs, 2); });
  }
  device::ProfileLease lease(control::ProfileId ev, control::ProfileId cc = 0) {
    return lease_profiles(a_.progress, ev, cc);
  }
  void connect(Station& b, uint32_t qpn, const device::ProfileLease& profiles = {}) {
    a_.open(qpn, b.addresses(), profiles);
    b.open(qpn, a_.addresses());
  }
  uint64_t sent_on(unsigned plane) { return a_.lock()->statistics().planes[plane].sent_packets; }

  Station a_{own_planes(1)};
};

// Covers R9.4.2-1.
TEST_F(UdpDevice, AnExplicitProfileIsWhatGoesOnTheWireAndCanChangeOnline) {
  change([](State& state) { add_listed(state, 1, EvFormat::ecmp, {"p1/61002", "p0/61001", "p0/61003"}); });
  change_evs(1, {.denials = {{control::parse_ev("p0/61003")}}});
  Sink sink;
  const device::ProfileLease profiles = lease(1);
  a_.open(9, sink.addresses, profiles);
  a_.post(9);
  ASSERT_TRUE(sink.sees(2));
  EXPECT_EQ(sink.seen, (std::set<std::string>{"p0/61001", "p1/61002"}));

  change_evs(1, {.replacements = {{control::parse_ev("p1/61002"), control::parse_ev("p1/61004")}}});
  ASSERT_TRUE(sink.sees(3));
  EXPECT_EQ(sink.seen, (std::set<std::string>{"p0/61001", "p1/61002", "p1/61004"}));
  EXPECT_EQ(
      errno_of([&] {
        change_evs(1, {.replacements = {{control::parse_ev("p1/61004"), control::parse_ev("p0/61004")}}});
      }),
      EBUSY);
}

// Covers R9.4.3-1, R9.4.3-3.
TEST_F(UdpDevice, AGeneratedProfileStaysWithinItsFields) {
  change([](State& state) {
    modify(state, 1, control::FormatChange{kToOnline, EvFormat::structured, {{16, 16}}});
  });
  EvChange generated{kToOnline, EvMode::generated, 1, 4};
  generated.fields = {
      {{.width = 16, .initial = 7}, {.width = 16, .initial = 0xf000, .min = 2, .max = 3, .mask = 0xf}}};
  change_evs(1, generated);
  Sink sink;
  const device::ProfileLease profiles = lease(1);
  a_.open(9, sink.addresses, profiles);
  a_.post(9);
  ASSERT_TRUE(sink.sees(4));
  EXPECT_EQ(sink.seen, (std::set<std::string>{"p0/61442", "p0/61443", "p1/61442", "p1/61443"}));
}

TEST_F(UdpDevice, OnlyAnOnlineProfileThatTheLinkCanSendIsLeased) {
  EXPECT_EQ(errno_of([&] { lease(1); }), ENOENT);
  const std::string taken = fmt::format("p0/{}", a_.addresses()[0].port());
  change([&](State& state) {
    add_listed(state, 1, EvFormat::ecmp, {"p0/61001"});
    add_listed(state, 2, EvFormat::srv6, {"p0/5f00::"});
    add_listed(state, 3, EvFormat::ecmp, {taken});
  });
  EXPECT_EQ(errno_of([&] { lease(0, 1); }), ENOENT);
  EXPECT_EQ(errno_of([&] { lease(2); }), EINVAL);
  EXPECT_EQ(errno_of([&] { lease(3); }), EINVAL);
  {
    const device::ProfileLease held = lease(1);
    Station neighbour(own_planes(1));
    EXPECT_EQ(errno_of([&] { lease_profiles(neighbour.progress, 1, 0); }), 0);
    EXPECT_EQ(errno_of([&] { change_evs(1, {kToOffline}); }), EBUSY);
  }
  change_evs(1, {kToOffline});
  EXPECT_EQ(errno_of([&] { lease(1); }), EINVAL);
}

TEST_F(UdpDevice, ACcProfileSetsTheWindowOfRunningQps) {
  const auto set_window = [&](uint32_t bytes) {
    change([&](State& state) {
      modify(state, 4, control::CcChange{kToOnline, std::string(control::kNscc), {{1'000'000'000, bytes}}});
    });
  };
  const auto window = [&] { return take_snapshots(a_.store).at(0).window_bytes; };
  a_.timeout = 24;  // so that none shrinks the window while the disk is slow
  set_window(50'000);
  Sink sink;
  const device::ProfileLease profiles = lease(0, 4);
  a_.open(9, sink.addresses, profiles);
  a_.post(9);
  EXPECT_EQ(window(), 50'000U);
  set_window(20'000);
  EXPECT_EQ(window(), 20'000U);
}

// Covers R9.3.2.1-1.
TEST_F(UdpDevice, ADisabledPortCarriesNothingEitherWayUntilItIsEnabled) {
  Station b(own_planes(2));
  connect(b, 9);
  a_.write(9);
  b.write(9);
  change([](State& state) { state.disabled_ports = 0b10; });
  const PlaneStatistics before = a_.lock()->statistics().planes[1];
  EXPECT_TRUE(eventually([&] { return take_snapshots(b.store).at(0).planes[1].evs.good == 0; }));
  connect(b, 10);
  for (const uint32_t qpn : {9, 10}) {
    a_.write(qpn);
    b.write(qpn);
  }
  EXPECT_EQ(sent_on(1), before.sent_packets);
  EXPECT_EQ(a_.lock()->statistics().planes[1].received_packets, before.received_packets);

  change([](State& state) { state.disabled_ports = 0; });
  EXPECT_TRUE(eventually([&] {
    a_.write(9);
    return sent_on(1) > before.sent_packets;
  }));
}

TEST_F(UdpDevice, AChangeThatNobodyAnnouncesIsFollowedToo) {
  Station b(own_planes(2));
  connect(b, 9);
  a_.store.change([](State& state) { state.disabled_ports = 0b01; });
  EXPECT_TRUE(eventually([&] {
    a_.write(9);
    std::this_thread::sleep_for(20ms);
    return a_.lock()->nic().usable_ports() == 0b10;
  }));
}

TEST_F(UdpDevice, DataMovesWithNoUsableStateAndIsRefusedWithNoPort) {
  scratch_.write(fmt::format("state/{}/state.toml", own_planes(3).planes[0]), "damaged");
  DevicePair damaged(own_planes(3), own_planes(4));
  auto [ours, theirs] = damaged.connect();
  damaged.expect_intact(ours, 10'000);

  const control::Uptake uptake = change_device(device::describe_device(own_planes(4)).store,
                                               [](State& state) { state.disabled_ports = 0b11; });
  EXPECT_EQ(uptake.warnings.size(), 1U);
  EXPECT_NE(failure_of([&] { damaged.connect(); }).find("denied every path"), std::string::npos);

  setenv("MRC_STATE_DIR", scratch_.write("a file", "").c_str(), 1);
  DevicePair homeless(own_planes(5), own_planes(6));
  auto [near, far] = homeless.connect();
  homeless.expect_intact(near, 10'000);
}

TEST_F(UdpDevice, AnEvIsListedOnceForAllQpsWithItsWorstState) {
  Station b(own_planes(2));
  connect(b, 9);
  a_.write(9);
  const size_t count = query_evs(a_.store, 0).size();
  connect(b, 10);
  a_.write(10);
  change([](State& state) { state.disabled_ports = 0b10; });
  const std::vector<control::Snapshot::UsedEv> evs = query_evs(a_.store, 0);
  EXPECT_EQ(count, a_.lock()->nic().config().profile->size());
  EXPECT_EQ(evs.size(), count);
  for (const control::Snapshot::UsedEv& used : evs)
    EXPECT_EQ(used.state == EvState::denied, used.ev.plane == 1);
}

TEST_F(UdpDevice, EvEventsFollowTheMaskAndStatesCanBeQueried) {
  change([](State& state) { add_listed(state, 1, EvFormat::ecmp, {"p0/61001", "p1/61002"}); });
  change_evs(1, {.event_mask = control::EvProfile::kReportAssumedBad});
  EventStream masked(a_.store, EventStream::Selection::by_event_mask);
  EventStream all(a_.store, EventStream::Selection::all);
  Station b(own_planes(2));
  const device::ProfileLease profiles = lease(1);
  connect(b, 9, profiles);
  b.lock()->ingress().inject_loss(1, 1);
  std::optional<control::PathEvent> bad;
  ASSERT_TRUE(eventually([&] {
    a_.write(9);
    pollfd watched{masked.descriptor(), POLLIN};
    if (poll(&watched, 1, 0) != 1) return false;
    // A stall of this machine can make the other plane look bad too.
    while ((bad = masked.next()) && bad->ev.plane == 0) continue;
    return bad.has_value();
  }));
  EXPECT_EQ(bad.value().profile, 1U);
  EXPECT_EQ(bad.value().ev, control::parse_ev("p1/61002"));
  EXPECT_FALSE(bad.value().good);
  EXPECT_EQ(query_evs(a_.store, 1).at(1).state, EvState::assumed_bad);

  b.lock()->ingress().inject_loss(1, 0);
  EXPECT_TRUE(eventually([&] {
    a_.write(9);
    const std::optional<control::PathEvent> event = all.next();
    return event && event->good;
  }));
  while (const std::optional<control::PathEvent> event = masked.next()) EXPECT_FALSE(event->good);
}

TEST_F(Controlled, AReaderThatFallsBehindIsToldHowManyEventsItMissed) {
  struct Idle : control::Server::Subject {
    std::vector<std::string> follow() override { return {}; }
    control::Snapshot snapshot(control::Detail /*detail*/) override { return {}; }
    void want_events(EventStream::Selection /*selection*/, bool wanted) override { is_wanted = wanted; }
    bool is_wanted = false;
  } subject;
  const Store store(IpAddress{});
  EventStream events(store, EventStream::Selection::all);
  control::Server server(store, subject);  // a process that starts later
  const FileDescriptor always(eventfd(1, 0));
  const auto turn = [&] {
    server.serve_until(always.get());
    return events.next();
  };
  while (!subject.is_wanted) ASSERT_FALSE(turn());

  const std::vector<control::PathEvent> flood(5000, {.ev = {0}});
  server.publish(EventStream::Selection::all, flood, 7);
  size_t received = 0;
  while (turn()) ++received;
  server.publish(EventStream::Selection::all, {flood.data(), 1}, 0);
  EXPECT_LT(received, flood.size());
  EXPECT_EQ(received + turn().value().dropped, flood.size() + 7);
}

// Covers R7.4.7-5.
TEST_F(UdpDevice, AControllerProbesAndInformsADeviceThatHasNoQpToIt) {
  Station b(own_planes(2));
  Station controller(own_planes(1, device::udp_port_of_slot(9)));
  const auto call = [&](wire::EndpointOp op, const std::vector<std::string>& evs, Duration timeout = 30s) {
    std::vector<device::EndpointRequest> requests;
    requests.reserve(evs.size());
    for (const std::string& ev : evs)
      requests.push_back({b.addresses(), EvFormat::ecmp, control::parse_ev(ev), 0b01});
    return call_endpoints(controller.progress, op, 0, requests, timeout);
  };
  const auto answers = call(wire::EndpointOp::ev_probe, {"p0/61001", "p1/61002"});
  ASSERT_EQ(answers.size(), 2U);
  for (const device::EndpointResponse& answer : answers) EXPECT_EQ(answer.plane, answer.request);
  EXPECT_EQ(errno_of([&] { call(wire::EndpointOp::ev_probe, {"p2/61001"}); }), EINVAL);
  b.lock()->ingress().inject_loss(1, 1);
  EXPECT_TRUE(call(wire::EndpointOp::ev_probe, {"p1/61002"}, 10ms).empty());
  b.lock()->ingress().inject_loss(1, 0);

  connect(b, 9);
  b.write(9);
  a_.lock()->ingress().inject_loss(1, 1);  // or the QP's probes would soon take the plane back
  ASSERT_EQ(call(wire::EndpointOp::port_status, {"p0/61001"}).size(), 1U);
  const control::Snapshot told = take_snapshots(b.store).at(0);
  EXPECT_GT(told.planes[0].evs.good, 0U);
  EXPECT_EQ(told.planes[1].evs.good, 0U);
}

}  // namespace
}  // namespace mrc::test

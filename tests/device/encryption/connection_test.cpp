// Connections that have a rendezvous, over loopback.

#include <gmock/gmock.h>

#include "device/datapath/device_pair.hpp"

namespace mrc::test {
namespace {

DeviceOptions choosing(Encryption encryption, unsigned host) {
  DeviceOptions options = on_planes(2, host);
  options.encryption = encryption;
  return options;
}

TEST(Encryption, OnLoopbackItIsOnIfEitherEndAsks) {
  using enum Encryption;
  for (const auto& [first, second, expected] : {std::tuple{automatic, automatic, false},
                                                {automatic, off, false},
                                                {off, off, false},
                                                {automatic, on, true},
                                                {on, on, true}}) {
    DevicePair pair(choosing(first, 1), choosing(second, 2));
    auto [ours, theirs] = pair.connect();
    pair.expect_intact(ours, 100'001);
    EXPECT_EQ(ours.statistics().encrypted, expected);
    EXPECT_EQ(theirs.statistics().encrypted, expected);
    EXPECT_EQ(pair.b.statistics().decrypted > 25, expected);
    EXPECT_EQ(ours.statistics().mtu, 4096U);
  }
}

TEST(Encryption, EndsThatDisagreeBothSaySo) {
  DevicePair pair(choosing(Encryption::on, 1), choosing(Encryption::off, 2));
  Meeting meeting = meet();
  auto theirs =
      std::async(std::launch::async, [&] { return failure_of([&] { pair.b.connect(meeting.listener); }); });
  for (const std::string& failure : {failure_of([&] { pair.a.connect(meeting.caller); }), theirs.get()})
    EXPECT_THAT(failure, testing::HasSubstr("disagree about encryption: it is off at 127.0.0.2"));
}

TEST(Encryption, ConnectionsComeAndGoAndSurviveLossAtEverySize) {
  DevicePair pair(choosing(Encryption::on, 1), choosing(Encryption::on, 2));
  std::optional first = pair.connect();
  auto second = pair.connect();
  pair.expect_intact(first->first, 10);
  first.reset();
  for (Device* device : {&pair.a, &pair.b}) {
    for (const unsigned plane : {0, 1}) device->inject_loss(plane, 0.05);
  }
  for (const size_t size : {0, 1, 255, 257, 4095, 4096, 4097, 65'537, 3'000'001})
    pair.expect_intact(second.first, size);
  const DeviceStatistics sender = pair.a.statistics();
  EXPECT_GT(sender.planes[0].retransmitted + sender.planes[1].retransmitted, 0U);
  EXPECT_EQ(sender.unauthentic + pair.b.statistics().unauthentic, 0U);
}

TEST(Encryption, ANewConnectionWorksAfterOneEndAloneHasClosedTheLast) {
  DevicePair pair(choosing(Encryption::on, 1), choosing(Encryption::on, 2));
  const Connection abandoned = pair.connect().first;
  auto [ours, theirs] = pair.connect();
  pair.expect_intact(ours, 10'000);
}

}  // namespace
}  // namespace mrc::test

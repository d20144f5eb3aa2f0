// Runs in user and network namespaces of its own, on a veth pair between "nic" and "leaf".

#include "device/links/frames/packet_port.hpp"

#include <gmock/gmock.h>
#include <linux/capability.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <thread>

#include "base/os/carrier_watch.hpp"
#include "base/os/socket_address.hpp"
#include "device/frames/frames.hpp"
#include "device/links/frames/attachment.hpp"

namespace mrc::test {
namespace {

using device::PacketPort;
using device::PortClaim;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr MacAddress kNicMac{2, 0, 0, 0, 0, 1};

bool enter_user_namespace() {
  const std::string user = "0 " + std::to_string(geteuid()) + " 1";
  return unshare(CLONE_NEWUSER) == 0 && (std::ofstream("/proc/self/uid_map") << user << std::flush).good();
}

bool shell(const std::string& commands) {
  return std::system(("PATH=$PATH:/usr/sbin; " + commands).c_str()) == 0;
}

IpAddress address(const char* text) { return parse_ip_address(text).value(); }

enum class Wrapping : uint8_t { bare, envelope, routing_header };

Bytes frame_for(uint16_t udp_port, Wrapping wrapping = Wrapping::bare, uint32_t payload = 4096) {
  static const IpAddress nic = address("fd00::1");
  wire::Frame frame = write_packet(payload);
  wire::Encapsulation& headers = frame.encapsulation;
  headers.ethernet = {.destination = kNicMac, .source = {2, 0, 0, 0, 0, 2}};
  headers.ip = {.source = address("fd00::2"), .destination = nic};
  headers.destination_port = udp_port;
  if (wrapping != Wrapping::bare) headers.envelope = wire::Envelope{.ip = headers.ip};
  if (wrapping == Wrapping::routing_header)
    headers.envelope->routing = wire::RoutingHeader{.segments = nic.bytes};
  return encode(frame);
}

// Without the multicast that a host sends unasked.
std::vector<Bytes> await_unicast(PacketPort& port, size_t count) {
  std::vector<Bytes> all;
  while (all.size() < count) {
    const std::vector<Bytes> more = await(port, 1);
    if (more.empty()) break;
    std::copy_if(more.begin(), more.end(), std::back_inserter(all),
                 [](const Bytes& frame) { return (frame[0] & 1) == 0; });
  }
  return all;
}

class Veth : public testing::Test {
 protected:
  void SetUp() override {
    static const bool entered = enter_user_namespace();
    if (!entered || unshare(CLONE_NEWNET) != 0 ||
        !shell("ip link add nic address 02:00:00:00:00:01 mtu 4300 type veth peer name leaf mtu 4300"))
      GTEST_SKIP() << "this needs user namespaces, veth and iproute2";
    ASSERT_TRUE(
        shell("ip link set leaf up && ip link set nic up && ip address add fd00::1/64 dev nic nodad && "
              "ip neighbour add fd00::2 lladdr 02:00:00:00:00:02 dev nic"));
    await_link();
    claim_ = std::make_shared<PortClaim>(0);
    nic_.emplace("nic", PacketPort::Options{.claim = claim_, .receive_bytes = 256 << 10, .send_bytes = 1});
    leaf_.emplace("leaf", PacketPort::Options{});
  }

  // Asking about a link makes the kernel act on its carrier at once.
  static void await_link() {
    ASSERT_TRUE(
        shell("for i in $(seq 600); do ip link show nic | grep -q 'state UP' && "
              "ip link show leaf | grep -q 'state UP' && exit 0; sleep 0.1; done; exit 1"));
  }

  static void send(PacketPort& port, const std::vector<Bytes>& frames) {
    for (const Bytes& frame : frames) {
      while (!put(port, frame)) port.flush();
    }
    while (!port.flush()) std::this_thread::yield();
  }

  uint16_t port() const { return claim_->udp_port(); }

  std::shared_ptr<PortClaim> claim_;
  std::optional<PacketPort> nic_;
  std::optional<PacketPort> leaf_;
};

TEST_F(Veth, ANicGetsOnlyItsPortsFramesHoweverTheyAreWrapped) {
  std::vector<Bytes> sent;
  std::vector<Bytes> wanted;
  for (const Wrapping wrapping : {Wrapping::bare, Wrapping::envelope, Wrapping::routing_header}) {
    sent.push_back(frame_for(port() + 1, wrapping));
    sent.push_back(frame_for(port(), wrapping));
    sent.back()[sent.back().size() - frame_for(port()).size() + 14 + 6] = IPPROTO_TCP;
    sent.push_back(wanted.emplace_back(frame_for(port(), wrapping)));
  }
  send(*leaf_, sent);
  EXPECT_EQ(await(*nic_, wanted.size()), wanted);
  EXPECT_EQ(nic_->mtu(), 4300U);
}

TEST_F(Veth, ASwitchGetsEverythingButItsOwnAndTheKernelAnswersNothing) {
  send(*leaf_, {frame_for(port(), Wrapping::bare, 0), frame_for(port(), Wrapping::envelope, 0),
                frame_for(port(), Wrapping::routing_header, 0)});
  ASSERT_EQ(await(*nic_, 3).size(), 3U);
  std::vector<Bytes> many;  // round the ring several times
  for (uint16_t number = 1; number <= 100; ++number) many.push_back(frame_for(number));
  send(*nic_, many);
  EXPECT_TRUE(await_unicast(*leaf_, many.size()) == many);
}

TEST_F(Veth, CountsWhatAFullRingDrops) {
  send(*leaf_, std::vector<Bytes>(nic_->capacity() + 5, frame_for(port())));
  EXPECT_EQ(nic_->overflows(), 5U);
  EXPECT_EQ(await(*nic_, nic_->capacity()).size(), nic_->capacity());
  EXPECT_EQ(nic_->overflows(), 5U);
}

TEST_F(Veth, SleepsThroughAnOutageAndSendsNothingStaleAfterIt) {
  ASSERT_TRUE(shell("ip link set leaf down"));
  take_all(*leaf_);
  EXPECT_TRUE(leaf_->prepare_to_sleep());
  EXPECT_FALSE(rings(*leaf_));
  send(*leaf_, std::vector<Bytes>(1000, frame_for(port(), Wrapping::envelope)));
  ASSERT_TRUE(shell("ip link set leaf up"));
  await_link();
  send(*leaf_, {frame_for(port())});
  EXPECT_THAT(await(*nic_, 1), ElementsAre(frame_for(port())));
  send(*nic_, {frame_for(1)});
  EXPECT_THAT(await_unicast(*leaf_, 1), ElementsAre(frame_for(1)));
}

TEST_F(Veth, WithoutOffloadsTheKernelsOwnPacketsArriveWithChecksums) {
  device::turn_off_send_offloads("nic");
  const FileDescriptor udp(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const SocketAddress peer(address("fd00::2"), 9);
  ASSERT_EQ(sendto(udp.get(), "data", 4, 0, peer.get(), peer.size()), 4);
  const Bytes frame = await_unicast(*leaf_, 1).at(0);
  uint32_t sum = IPPROTO_UDP + 12;
  for (size_t at = 22; at < frame.size(); at += 2) sum += frame[at] << 8 | frame[at + 1];
  EXPECT_EQ(sum % 0xffff, 0U);
}

TEST_F(Veth, CarrierIsRightAfterNewsOfItWasLost) {
  CarrierWatch watch;
  std::map<unsigned, bool> carriers;
  const auto hear = [&] { watch.poll([&](unsigned index, bool carrier) { carriers[index] = carrier; }); };
  const unsigned nic = if_nametoindex("nic");
  hear();
  ASSERT_TRUE(carriers[nic]);
  const int least = 0;
  ASSERT_EQ(setsockopt(watch.descriptor(), SOL_SOCKET, SO_RCVBUF, &least, sizeof least), 0);
  ASSERT_TRUE(shell(
      "(seq -f 'link set nic mtu %g' 2000 2020; echo link delete nic; echo link set lo up) | ip -batch -"));
  for (int round = 0; round < 3; ++round) hear();
  EXPECT_FALSE(carriers[nic]);
  EXPECT_TRUE(carriers[if_nametoindex("lo")]);
}

TEST_F(Veth, CarrierIsHeardOnlyFromTheKernel) {
  CarrierWatch watch;
  watch.poll([](unsigned, bool) {});
  sockaddr_nl to{};
  socklen_t size = sizeof to;
  ASSERT_EQ(getsockname(watch.descriptor(), reinterpret_cast<sockaddr*>(&to), &size), 0);
  to.nl_groups = 0;
  const struct {
    nlmsghdr header{.nlmsg_len = NLMSG_LENGTH(sizeof(ifinfomsg)), .nlmsg_type = RTM_DELLINK};
    ifinfomsg link{.ifi_index = 999};
  } news;
  const FileDescriptor other(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
  ASSERT_GT(sendto(other.get(), &news, sizeof news, 0, reinterpret_cast<sockaddr*>(&to), sizeof to), 0);
  watch.poll([](unsigned index, bool) { EXPECT_NE(index, 999U); });
}

TEST_F(Veth, DevicesOfOneNicGetDifferentPorts) {
  const fabric::NodeRoutes routes{.ports = {{.interface = "nic"}}};
  EXPECT_EQ(port(), wire::kDefaultUdpPort);
  EXPECT_NE(device::attach(routes, 0)->udp_port, port());
  EXPECT_THROW(device::attach(routes, port()), BadInput);
  EXPECT_THAT(
      [] {
        device::attach({.ports = {{.interface = "nic"}, {.interface = "eth9"}}}, 0);
      },
      testing::ThrowsMessage<BadInput>(HasSubstr("no interface eth9")));
}

TEST_F(Veth, SaysWhichPrivilegeIsMissing) {
  std::thread([] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> none{};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    EXPECT_THAT([] { device::attach({.ports = {{.interface = "nic"}}}, 0); },
                testing::ThrowsMessage<Error>(HasSubstr("CAP_NET_RAW")));
  }).join();
}

}  // namespace
}  // namespace mrc::test

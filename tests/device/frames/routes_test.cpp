#include <gmock/gmock.h>
#include <sys/mman.h>

#include <map>
#include <set>

#include "base/os/file_descriptor.hpp"
#include "fabric/model/address_plan.hpp"
#include "fabric/plan/node_plan.hpp"

namespace mrc::test {
namespace {

using fabric::NodeRoutes;
using testing::HasSubstr;

NodeRoutes read(const std::string& text) {
  const FileDescriptor file(memfd_create("routes", MFD_CLOEXEC));
  EXPECT_EQ(write(file.get(), text.data(), text.size()), static_cast<ssize_t>(text.size()));
  return fabric::read_node_routes("/proc/self/fd/" + std::to_string(file.get()));
}

IpAddress address(const char* text) { return parse_ip_address(text).value(); }

constexpr std::string_view kSample = R"(format = 1
name = "nic0"
[[port]]
interface = "eth0"
address = "fd00::1"
mac = "02:00:00:00:00:01"
gateway = "02:00:00:00:0A:ff"
[[port]]
interface = "eth1"
address = "fd01::1"
mac = "02:00:00:00:01:01"
gateway = "02:00:00:00:01:ff"
[[route]]
peers = "fd00::/16"
base = "fcbb:bb00:100:200:300::"
copies = [{ from = 120, to = 72, bits = 8 }]
plane_step = "0:0:1000:1000:1000::"
choices = [{ step = "0:0:0:1::", count = 3 }]
[[route]]
peers = "fd00::100/120"
base = "fcbb:bb00:100::"
)";

TEST(RouteFile, GivesPathsByItsTemplate) {
  const NodeRoutes routes = read(std::string(kSample));
  EXPECT_EQ(routes.ports[0].gateway, (MacAddress{2, 0, 0, 0, 10, 255}));
  EXPECT_EQ(find_route(routes, address("fd00::107")), &routes.routes[1]);
  EXPECT_EQ(find_route(routes, address("fd01::7")), nullptr);
  EXPECT_EQ(find_route(routes, address("253.0.0.1")), nullptr);
  const fabric::Route* route = find_route(routes, address("fd00::7"));
  ASSERT_EQ(route, &routes.routes[0]);

  const auto profile = make_profile(*route, 2, 7, 1);
  std::map<std::string, int> uses;
  for (unsigned ev = profile->first_on(1); ev < profile->size(); ++ev)
    ++uses[to_string(IpAddress{profile->destination(ev, route_to(*route, address("fd00::7")))})];
  EXPECT_EQ(uses, (std::map<std::string, int>{{"fcbb:bb00:1100:1200:1307::", 3},
                                              {"fcbb:bb00:1100:1201:1307::", 3},
                                              {"fcbb:bb00:1100:1202:1307::", 3}}));
}

TEST(RouteFile, NamesTheLineAndCauseOfEachMistake) {
  struct Mistake {
    std::string right, wrong, message;
  };
  for (const auto& [right, wrong, message] : std::vector<Mistake>{
           {"format = 1", "format = 2\nnovelty = 1", "route files of format 1"},
           {"name =", "nmae =", "nmae"},
           {"\"nic0\"", "\"nic\\u001b\"", "printable"},
           {"\"nic0\"", "\"nic0\"\nlink = \"memory\"", "fabric_socket"},
           {"\"nic0\"", "\"nic0\"\nfabric_socket = \"x\"", "link = \"memory\""},
           {"\"nic0\"", "\"nic0\"\nforwarding = \"ecmp\"", "routes need"},
           {"\"nic0\"", "\"nic0\"\ndscp = { trimmed = 48 }", "DSCP 48"},
           {"fd00::1\"", "10.0.0.1\"", ":5"},
           {"0A:ff", "0A:fg", "MAC address"},
           {"0A:ff", "0A", "MAC address"},
           {"eth1", "eth0", "earlier port"},
           {"/16", "/129", "prefix"},
           {"/16", "", "prefix"},
           {"from = 120", "from = 121", "past the end"},
           {"count = 3", "count = 0", "count"},
           {"count = 3", "count = 513", "a choice sets bits"},
           {"to = 72", "to = 64", "a copy sets bits"},
           {"0:0:0:1::", "8000::", "does not fit"},
       }) {
    std::string text(kSample);
    text.replace(text.find(right), right.size(), wrong);
    EXPECT_THAT([&text = text] { read(text); }, testing::ThrowsMessage<BadInput>(HasSubstr(message)))
        << wrong;
  }
}

TEST(RouteFile, KeepsEverySettingThroughWritingAndReading) {
  NodeRoutes routes = read(std::string(kSample));
  routes.link = NodeRoutes::Link::memory;
  routes.fabric_socket = "/tmp/a \"b\"\\\n\xc3\xa9";
  routes.usid_format = wire::UsidFormat::f1616;
  routes.routing_header = true;
  routes.trimming = false;
  routes.dscps.trimmed_last_hop = 9;
  const NodeRoutes again = read(format_node_routes(routes));
  EXPECT_EQ(format_node_routes(again), format_node_routes(routes));
  EXPECT_EQ(again.fabric_socket, routes.fabric_socket);
  EXPECT_EQ(again.usid_format, wire::UsidFormat::f1616);
  EXPECT_TRUE(again.routing_header && !again.trimming);
  EXPECT_EQ(again.dscps.trimmed_last_hop, 9);
}

TEST(Profile, SamplesVeryManyPathsWithoutRepeats) {
  const fabric::Route route{.choices = {{address("::1").bytes, 1 << 16}, {address("::1:0").bytes, 1 << 16}}};
  const auto profile = make_profile(route, 16, 32, 1);
  std::set<engine::EvValue> values;
  for (unsigned ev = 0; ev < profile->count_on(0); ++ev) values.insert(profile->value(ev));
  EXPECT_GE(values.size(), 256U);
  EXPECT_EQ(values.size(), profile->count_on(0));
}

TEST(NodePlan, GivesExactlyTheTopologysPaths) {
  for (const fabric::Shape& shape : {fabric::Shape{.nics = 3, .planes = 2, .nics_per_leaf = 4},
                                     fabric::Shape{.nics = 14, .planes = 8, .nics_per_leaf = 4, .uplinks = 3},
                                     fabric::Shape{.nics = 16, .tiers = 3, .nics_per_leaf = 2}}) {
    const fabric::FabricConfig config{.topology = fabric::Topology(shape)};
    const fabric::Topology& topology = config.topology;
    const uint32_t from = shape.nics - 2;
    const NodeRoutes routes = read(format_node_routes(plan::plan_node(config, from)));
    for (uint32_t to = 0; to < shape.nics; ++to) {
      std::set<Ipv6Bytes> expected;
      for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
        for (uint32_t choice = 0; choice < topology.path_count(from, to); ++choice)
          expected.insert(path_address(topology, topology.path(from, to, plane, choice)));
      }
      const IpAddress peer = nic_address(topology, to, 0);
      const fabric::Route* route = find_route(routes, peer);
      ASSERT_NE(route, nullptr);
      const auto profile = make_profile(*route, topology.planes(), 1, 1);
      std::set<Ipv6Bytes> planned;
      for (unsigned ev = 0; ev < profile->size(); ++ev)
        planned.insert(profile->destination(ev, route_to(*route, peer)));
      EXPECT_EQ(planned, expected) << "to nic" << to << " of " << shape.nics;
    }
  }
}

}  // namespace
}  // namespace mrc::test

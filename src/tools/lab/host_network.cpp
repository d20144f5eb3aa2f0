#include "tools/lab/host_network.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <cstring>

#include "base/os/namespaces.hpp"
#include "device/links/frames/packet_port.hpp"
#include "fabric/model/address_plan.hpp"
#include "fabric/model/element.hpp"

namespace mrc::lab {
namespace {

using fabric::Node;
using fabric::Tier;
using fabric::Topology;

constexpr int kLoopback = 1;
constexpr uint8_t kLocatorBits = 32;
constexpr Ipv6Bytes kGateway{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

// The two ends never share a number: the kernel would take up to a second to report a carrier's loss.
// Both leave room for the tunnel devices with which some systems furnish every namespace.
int host_index(uint32_t plane) { return static_cast<int>(100 + plane); }
int switch_index(uint32_t nic, uint32_t plane) {
  return static_cast<int>(1000 + nic * Topology::kMaxPlanes + plane);
}

// The management network is a plain bridge, which no fault touches.
constexpr int kBridge = 200;
constexpr int kManagementEnd = 201;
constexpr uint32_t kManagementMtu = 1500;
constexpr uint8_t kManagementPrefix = 24;
std::array<uint8_t, 4> management_address(uint32_t nic) {
  return {10, 109, 0, static_cast<uint8_t>(nic + 1)};
}

std::string host_end(uint32_t plane) { return fmt::format("p{}", plane); }

Node nic_node(uint32_t nic, uint32_t plane) { return {Tier::nic, static_cast<uint8_t>(plane), nic}; }

MacAddress leaf_mac(const Topology& topology, uint32_t nic, uint32_t plane) {
  return fabric::mac_address({Tier::leaf, static_cast<uint8_t>(plane), topology.leaf_of(nic)});
}

Ipv6Bytes locator_prefix(const Topology& topology) {
  const uint32_t block = htonl(fabric::locator_block(topology));
  Ipv6Bytes prefix{};
  std::memcpy(prefix.data(), &block, sizeof block);
  return prefix;
}

// Where /proc/sys is read-only the lab still works, with a little more chatter on its links.
void prefer(const std::string& setting, std::string_view value) {
  write_file("/proc/sys/net/ipv6/conf/" + setting, value);
}

}  // namespace

HostNetworks::HostNetworks(const Topology& topology, uint32_t mtu) : topology_(topology) {
  prefer("default/disable_ipv6", "1");  // the switches' ends are ours alone
  for (uint32_t nic = 0; nic < topology.nics(); ++nic) {
    FileDescriptor network = make_network_namespace();
    for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
      netlink_.add_veth({switch_end(nic, plane), switch_index(nic, plane), leaf_mac(topology, nic, plane)},
                        {host_end(plane), host_index(plane), fabric::mac_address(nic_node(nic, plane))},
                        network.get(), mtu);
      netlink_.set_up(switch_index(nic, plane), true);
    }
    Netlink inside = configure_host(nic, network);
    hosts_.push_back({std::move(network), std::move(inside)});
    for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
      netlink_.wait_until_settled(switch_index(nic, plane));
    }
  }
  add_management_network();
}

void HostNetworks::add_management_network() {
  try {
    netlink_.add_bridge("mgmt", kBridge);
  } catch (const Error&) {
    return;  // a kernel without bridges still has the planes
  }
  netlink_.set_up(kBridge, true);
  for (uint32_t nic = 0; nic < topology_.nics(); ++nic) {
    const int port = kManagementEnd + 1 + static_cast<int>(nic);
    const auto mac = [nic](uint8_t end) { return MacAddress{2, 0x6e, 0, 0, end, static_cast<uint8_t>(nic)}; };
    Host& host = hosts_[nic];
    netlink_.add_veth({fmt::format("nic{}.mgmt", nic), port, mac(0)}, {"mgmt", kManagementEnd, mac(1)},
                      host.network.get(), kManagementMtu);
    netlink_.join_bridge(port, kBridge);
    netlink_.set_up(port, true);
    {
      const InNetwork inside(host.network);
      prefer("mgmt/disable_ipv6", "1");
    }
    host.netlink.add_ipv4_address(kManagementEnd, management_address(nic), kManagementPrefix);
    host.netlink.set_up(kManagementEnd, true);
    netlink_.wait_until_settled(port);
  }
}

Netlink HostNetworks::configure_host(uint32_t nic, const FileDescriptor& network) const {
  const InNetwork inside(network);
  Netlink netlink;
  netlink.set_up(kLoopback, true);
  // The kernel sees SRv6 frames too, and would answer each with "no route".
  netlink.add_blackhole(locator_prefix(topology_), kLocatorBits);
  for (uint32_t plane = 0; plane < topology_.planes(); ++plane) {
    const std::string name = host_end(plane);
    // Switches take no part in discovery, so there is no use for a link-local address or for soliciting.
    prefer(name + "/disable_ipv6", "0");
    prefer(name + "/addr_gen_mode", "1");
    prefer(name + "/accept_ra", "0");
    // A name's addresses on planes without carrier are then tried last, and fail at once.
    prefer(name + "/ignore_routes_with_linkdown", "1");
    device::turn_off_send_offloads(name);
    const int index = host_index(plane);
    const fabric::Prefix prefix = fabric::plane_prefix(plane);
    netlink.set_up(index, true);
    netlink.add_address(index, fabric::nic_address(topology_, nic, plane).bytes);
    netlink.add_permanent_neighbour(index, kGateway, leaf_mac(topology_, nic, plane));
    netlink.add_route(index, prefix.address, prefix.length, kGateway);
  }
  return netlink;
}

std::string HostNetworks::switch_end(uint32_t nic, uint32_t plane) {
  return fabric::to_string(nic_node(nic, plane));
}

void HostNetworks::set_carrier(uint32_t nic, uint32_t plane, bool up) {
  netlink_.set_up(switch_index(nic, plane), up);
  hosts_[nic].netlink.wait_until_settled(host_index(plane));
}

std::string hosts_table(const Topology& topology) {
  std::string table;
  for (uint32_t nic = 0; nic < topology.nics(); ++nic) {
    for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
      table += fmt::format("{} {} nic{}\n", to_string(fabric::nic_address(topology, nic, plane)),
                           fabric::to_string(nic_node(nic, plane)), nic);
    }
    table += fmt::format("{} nic{}.mgmt\n", fmt::join(management_address(nic), "."), nic);
  }
  return table;
}

}  // namespace mrc::lab

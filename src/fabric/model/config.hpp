#pragma once

// The [fabric] and [[fault]] tables of a scenario.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/setting.hpp"
#include "fabric/model/faults.hpp"
#include "fabric/model/port.hpp"
#include "fabric/model/switch_table.hpp"
#include "fabric/model/topology.hpp"

namespace mrc::fabric {

constexpr uint32_t kLargestBuffer = 1 << 30;
constexpr uint32_t kHeadersSize = 200;  // at most, around a packet's payload

// What the file leaves out stays unset where the right value depends on who runs the fabric.
struct FabricConfig {
  Topology topology;
  Forwarding forwarding = Forwarding::srv6;
  bool routing_header = false;  // SRv6 packets carry a copy of their path
  bool trimming = true;
  bool ecn = true;
  bool ecn_on_last_hop = false;
  wire::DscpMap dscps;
  std::optional<double> link_rate;  // kUnlimitedRate for unshaped links
  std::optional<Duration> link_delay;
  std::optional<double> uplink_rate;  // between leaves and spines; each of these follows the tier below
  std::optional<Duration> uplink_delay;
  std::optional<double> core_rate;
  std::optional<Duration> core_delay;
  std::array<Duration, 3> switch_delay{};  // in a leaf, a spine and a core
  Duration nic_delay{};                    // on sending, and again on receiving
  std::optional<uint32_t> mtu;             // payload bytes in a packet
  std::optional<uint32_t> buffer;
  std::optional<uint32_t> control_buffer;
  std::optional<uint32_t> ecn_min;
  std::optional<uint32_t> ecn_max;
  std::vector<Fault> faults;

  // Of the links that lead up from a tier.
  std::optional<double> rate_above(Tier lower) const;
  std::optional<Duration> delay_above(Tier lower) const;
};

// These throw BadInput with the file, the line, the cause and a suggestion. The other tables of a
// scenario may be present, and are not looked into.
// `link_rate` stands in for one that is left out.
FabricConfig read_fabric(const Setting& scenario, std::optional<double> link_rate = {});
FabricConfig read_fabric_file(const std::string& path);

// Of oversubscription: 2 or 2:1. Throws BadInput.
double parse_ratio(std::string_view text);

// The values for what is unset. These suit a simulation.
struct FabricDefaults {
  double link_rate = 100e9;
  Duration link_delay = 500ns;
  uint32_t mtu = 4096;
  // Buffers and ECN thresholds follow what a link carries in a round trip. Software hosts add
  // milliseconds to the fabric's own.
  Duration host_delay{};
};

// Of a full packet and its acknowledgement, on the longest path of an idle fabric.
Duration base_round_trip(const FabricConfig& config, const FabricDefaults& defaults = {});
// For the ports that lead from one tier to the next, up or down. The delay lasts until a packet is in the
// next queue: it includes the switch at the far end, and the NIC at either end.
PortSettings port_settings(const FabricConfig& config, Tier from, Tier to,
                           const FabricDefaults& defaults = {});
// From a leaf to a NIC.
PortSettings port_settings(const FabricConfig& config, const FabricDefaults& defaults = {});
// Bits a second, over all planes.
double nic_rate(const FabricConfig& config, const FabricDefaults& defaults = {});

// A fault from a command line, starting at time 0. `amount` may be empty. It is a share for loss, a share
// or a rate for slow, the period of a flap, and for the other kinds how long they last. Throws BadInput.
Fault parse_fault(const FabricConfig& config, std::string_view where, std::string_view kind,
                  std::string_view amount = {});

// Throws BadInput unless it is a share of a link that the mapper's probes can be given.
double checked_probe_share(double share);

}  // namespace mrc::fabric

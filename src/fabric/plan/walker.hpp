#pragma once

// Follows an address through the tables of one plane. Where a switch may pick among ports it takes
// them all, so what it finds holds whatever the hash.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fabric/model/switch.hpp"

namespace mrc::plan {

class Walker {
 public:
  // The tables are in the order of the switches' numbers.
  Walker(const fabric::Topology& topology, uint8_t plane, std::vector<fabric::SwitchTable> tables);

  const fabric::Switch& at(fabric::Node node) const { return switches_[place_of(node)]; }

  // What goes wrong, or nothing if every branch reaches the NIC `to` without meeting a switch twice or
  // being longer than the fabric's longest path. Without `to`, every branch must be dropped.
  std::optional<std::string> walk(uint32_t from, const Ipv6Bytes& destination, std::optional<uint32_t> to);

  // Whether a walk has left through this port.
  bool was_used(fabric::PortId port) const;
  // Whether the walks that follow count towards that.
  void count_use(bool counting) { counting_ = counting; }

 private:
  struct Exit {
    std::optional<fabric::Node> far;
    bool used = false;
  };

  uint32_t place_of(fabric::Node node) const { return topology_.switch_number(node) - first_switch_; }
  std::optional<std::string> enter(fabric::Node node, Ipv6Bytes destination);
  std::optional<std::string> leave(fabric::Node node, fabric::PortRange ports, const Ipv6Bytes& destination);
  std::string failure(std::string_view cause) const;

  const fabric::Topology& topology_;
  uint8_t plane_;
  uint32_t first_switch_;
  std::vector<fabric::Switch> switches_;
  std::vector<std::vector<Exit>> exits_;  // of each switch
  std::vector<bool> nic_sent_;
  bool counting_ = true;

  std::optional<uint32_t> goal_;
  std::vector<fabric::Node> trail_;
};

}  // namespace mrc::plan

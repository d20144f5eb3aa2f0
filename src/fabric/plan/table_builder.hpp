#pragma once

// Gathers a switch's table from a file in any dialect. Everything throws BadInput with the cause; the
// caller adds the place.

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "fabric/model/switch_table.hpp"

namespace mrc::plan {

Ipv6Bytes ipv6_from(std::string_view text);
fabric::Prefix prefix_from(std::string_view text);
MacAddress mac_from(std::string_view text);

class TableBuilder {
 public:
  // Port n is called `stem` followed by n x `stride`. None may have an MTU below `mtu`.
  TableBuilder(uint32_t ports, uint32_t mtu, std::string_view stem, uint32_t stride = 1);

  uint32_t port_called(std::string_view name) const;
  void set_mac(const MacAddress& mac);
  void bring_up(std::string_view port, std::string_view mtu);
  void set_neighbour(uint32_t port, const Ipv6Bytes& address, const MacAddress& mac);
  // The port, which must be up and have a neighbour of this address.
  uint32_t next_hop(std::string_view port, std::string_view address) const;

  // `ports` are next hops.
  void replace(const fabric::Prefix& prefix, fabric::TableEntry::Action action,
               std::vector<uint32_t> ports = {});
  void append(const fabric::Prefix& prefix, uint32_t port);

  // The entries are ordered by prefix, so that equal tables compare equal.
  fabric::SwitchTable finish();

 private:
  struct Port {
    bool up = false;
    Ipv6Bytes next_hop{};
  };
  struct Route {
    fabric::TableEntry::Action action = fabric::TableEntry::Action::forward;
    std::vector<uint32_t> ports;
  };

  uint32_t mtu_;
  std::string_view stem_;
  uint32_t stride_;
  fabric::SwitchTable table_;
  std::vector<Port> ports_;
  std::map<std::pair<Ipv6Bytes, uint8_t>, Route> routes_;
};

}  // namespace mrc::plan

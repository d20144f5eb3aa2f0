#include "fabric/plan/table_builder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/mac_address.hpp"
#include "base/core/number.hpp"
#include "base/core/suggest.hpp"
#include "softmrc/error.hpp"

namespace mrc::plan {

Ipv6Bytes ipv6_from(std::string_view text) {
  const std::optional<IpAddress> address = parse_ip_address(text);
  if (!address || address->version != IpVersion::v6)
    throw BadInput(fmt::format("{} is not an IPv6 address", in_quotes(text)));
  return address->bytes;
}

fabric::Prefix prefix_from(std::string_view text) {
  const size_t slash = text.find('/');
  const std::optional<uint32_t> length =
      slash == text.npos ? 128 : to_number<uint32_t>(text.substr(slash + 1));
  if (!length || *length > 128) throw BadInput(fmt::format("{} is not an IPv6 prefix", in_quotes(text)));
  const fabric::Prefix prefix{ipv6_from(text.substr(0, slash)), static_cast<uint8_t>(*length)};
  for (uint32_t at = *length / 8; at < prefix.address.size(); ++at) {
    if ((prefix.address[at] & 0xff >> (at == *length / 8 ? *length % 8 : 0)) != 0)
      throw BadInput(fmt::format("{} has bits set beyond its length", in_quotes(text)));
  }
  return prefix;
}

MacAddress mac_from(std::string_view text) {
  const std::optional<MacAddress> mac = parse_mac(text);
  if (!mac) throw BadInput(fmt::format("{} is not a MAC address", in_quotes(text)));
  return *mac;
}

TableBuilder::TableBuilder(uint32_t ports, uint32_t mtu, std::string_view stem, uint32_t stride)
    : mtu_(mtu),
      stem_(stem),
      stride_(stride),
      table_{.neighbours = std::vector<MacAddress>(ports)},
      ports_(ports) {}

uint32_t TableBuilder::port_called(std::string_view name) const {
  const auto number = name.starts_with(stem_) ? to_number<uint32_t>(name.substr(stem_.size())) : std::nullopt;
  if (!number || *number % stride_ != 0 || *number / stride_ >= ports_.size()) {
    throw BadInput(fmt::format("{0} is not a port of this switch, which has {1}0 to {1}{2}", in_quotes(name),
                               stem_, (ports_.size() - 1) * stride_));
  }
  return *number / stride_;
}

void TableBuilder::set_mac(const MacAddress& mac) {
  if (table_.mac != MacAddress{} && table_.mac != mac)
    throw BadInput("all ports of a switch must have the same MAC address");
  table_.mac = mac;
}

void TableBuilder::bring_up(std::string_view port, std::string_view mtu) {
  ports_[port_called(port)].up = true;
  if (to_number<uint32_t>(mtu).value_or(0) < mtu_)
    throw BadInput(fmt::format("{} has an MTU of {}, but packets need {}", port, in_quotes(mtu), mtu_));
}

void TableBuilder::set_neighbour(uint32_t port, const Ipv6Bytes& address, const MacAddress& mac) {
  ports_[port].next_hop = address;
  table_.neighbours[port] = mac;
}

uint32_t TableBuilder::next_hop(std::string_view port, std::string_view address) const {
  const uint32_t number = port_called(port);
  if (!ports_[number].up) throw BadInput(fmt::format("{} is not up", port));
  if (table_.neighbours[number] == MacAddress{} || ports_[number].next_hop != ipv6_from(address))
    throw BadInput(fmt::format("{} has no neighbour {}", port, in_quotes(address)));
  return number;
}

void TableBuilder::replace(const fabric::Prefix& prefix, fabric::TableEntry::Action action,
                           std::vector<uint32_t> ports) {
  routes_[{prefix.address, prefix.length}] = {action, std::move(ports)};
}

void TableBuilder::append(const fabric::Prefix& prefix, uint32_t port) {
  Route& route = routes_[{prefix.address, prefix.length}];
  if (route.action != fabric::TableEntry::Action::forward)
    throw BadInput(
        fmt::format("the route to {} is of a kind that takes no more next hops", to_string(prefix)));
  route.ports.push_back(port);
}

fabric::SwitchTable TableBuilder::finish() {
  table_.entries.reserve(routes_.size());
  for (auto& [key, route] : routes_) {
    const fabric::Prefix prefix{key.first, key.second};
    std::vector<uint32_t>& ports = route.ports;
    std::sort(ports.begin(), ports.end());
    const auto has_gap = [](uint32_t port, uint32_t next) { return next != port + 1; };
    if (std::adjacent_find(ports.begin(), ports.end(), has_gap) != ports.end())
      throw BadInput(fmt::format("the next hops of {} must be on consecutive ports", to_string(prefix)));
    table_.entries.push_back(
        {prefix, route.action, {ports.empty() ? 0 : ports.front(), static_cast<uint32_t>(ports.size())}});
  }
  return std::move(table_);
}

}  // namespace mrc::plan

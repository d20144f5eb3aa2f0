#include "fabric/plan/sonic_config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/core/mac_address.hpp"
#include "base/core/suggest.hpp"
#include "base/text/json.hpp"
#include "base/text/text_file.hpp"
#include "fabric/model/element.hpp"
#include "fabric/plan/node_plan.hpp"
#include "fabric/plan/table_builder.hpp"

namespace mrc::plan {
namespace {

constexpr uint32_t kLaneMbps = 100'000;
constexpr const char* kDefaultPortMtu = "9100";
constexpr double kFastestPort = 1.6e12;  // in the schema

uint32_t megabits_above(const fabric::FabricConfig& config, fabric::Tier lower) {
  double rate = config.rate_above(lower).value_or(fabric::kUnlimitedRate);
  if (rate == fabric::kUnlimitedRate) rate = fabric::FabricDefaults{}.link_rate;
  if (rate > kFastestPort)
    throw BadInput("SONiC has no ports faster than 1.6Tb/s; leave its files out with --only");
  return static_cast<uint32_t>(std::lround(rate / 1e6));
}

// SONiC numbers a port by its first lane.
uint32_t lanes_in_port(const fabric::FabricConfig& config, fabric::Tier tier) {
  uint32_t fastest = megabits_above(config, below(tier));
  if (config.topology.uplinks(tier) > 0) fastest = std::max(fastest, megabits_above(config, tier));
  return (fastest + kLaneMbps - 1) / kLaneMbps;
}

// The address that the neighbour gives itself (RFC 4291, appendix A).
std::string link_local(const MacAddress& mac) {
  return to_string(IpAddress{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, static_cast<uint8_t>(mac[0] ^ 2), mac[1], mac[2],
                              0xff, 0xfe, mac[3], mac[4], mac[5]}});
}

// One of config_db's tables, an entry to a line. Every word in it is our own, so none needs escaping.
class DbTable {
 public:
  explicit DbTable(std::string_view name) : text_(fmt::format("  \"{}\": {{", name)) {}

  void add(std::string_view key,
           std::initializer_list<std::pair<std::string_view, std::string_view>> fields) {
    text_.append(text_.back() == '{' ? "\n    \"" : ",\n    \"").append(key).append("\": {");
    for (const auto& [name, value] : fields)
      text_.append(text_.back() == '{' ? "\"" : ", \"").append(name).append("\": \"").append(value) += '"';
    text_ += '}';
  }

  std::string text() const { return text_ + "\n  }"; }

 private:
  std::string text_;
};

class ConfigWriter {
 public:
  ConfigWriter(const fabric::FabricConfig& config, fabric::Node node, const fabric::SwitchTable& table)
      : config_(config), lanes_(lanes_in_port(config, node.tier)), next_hops_(table.neighbours.size()) {
    std::string hostname = to_string(node);
    std::replace(hostname.begin(), hostname.end(), '.', '-');
    metadata_.add("localhost", {{"hostname", hostname}, {"mac", format_mac(table.mac)}});
    for (uint32_t port = 0; port < table.neighbours.size(); ++port)
      add_port({node, port}, table.neighbours[port]);
    for (const fabric::TableEntry& entry : table.entries) add_entry(entry);
  }

  std::string text() const {
    return fmt::format("{{\n{},\n{},\n{},\n{},\n{},\n{},\n{}\n}}\n", metadata_.text(), ports_.text(),
                       interfaces_.text(), neighbours_.text(), locators_.text(), sids_.text(),
                       routes_.text());
  }

 private:
  std::string name_of(uint32_t port) const { return fmt::format("Ethernet{}", port * lanes_); }

  void add_port(fabric::PortId port, const MacAddress& neighbour) {
    const std::optional<fabric::PortId> far = config_.topology.peer(port);
    if (!far) return;
    std::string lanes;
    for (uint32_t lane = 0; lane < lanes_; ++lane)
      lanes += (lane == 0 ? "" : ",") + std::to_string(port.number * lanes_ + lane);
    const std::string name = name_of(port.number);
    next_hops_[port.number] = link_local(neighbour);
    ports_.add(name,
               {{"description", to_string(far->node)},
                {"lanes", lanes},
                {"speed", std::to_string(megabits_above(config_, std::min(port.node.tier, far->node.tier)))},
                {"mtu", std::to_string(link_mtu(config_))},
                {"admin_status", "up"}});
    interfaces_.add(name, {{"ipv6_use_link_local_only", "enable"}});
    neighbours_.add(name + '|' + next_hops_[port.number],
                    {{"neigh", format_mac(neighbour)}, {"family", "IPv6"}});
  }

  void add_entry(const fabric::TableEntry& entry) {
    using Action = fabric::TableEntry::Action;
    const std::string prefix = to_string(entry.prefix);
    const uint32_t first = entry.ports.first;
    switch (entry.action) {
      case Action::discard: return routes_.add("default|" + prefix, {{"blackhole", "true"}});
      case Action::shift:
        locators_.add("mrc", {{"prefix", to_string(IpAddress{entry.prefix.address})},
                              {"block_len", "32"},
                              {"node_len", "16"},
                              {"func_len", "0"}});
        return sids_.add("mrc|" + prefix, {{"action", "uN"}});
      case Action::shift_and_forward:
        return sids_.add("mrc|" + prefix,
                         {{"action", "uA"}, {"interface", name_of(first)}, {"adj", next_hops_[first]}});
      case Action::forward: break;
    }
    std::string addresses = next_hops_[first];
    std::string names = name_of(first);
    for (uint32_t port = first + 1; port < first + entry.ports.count; ++port) {
      addresses += ',' + next_hops_[port];
      names += ',' + name_of(port);
    }
    routes_.add("default|" + prefix, {{"nexthop", addresses}, {"ifname", names}});
  }

  const fabric::FabricConfig& config_;
  uint32_t lanes_;
  std::vector<std::string> next_hops_;
  DbTable metadata_{"DEVICE_METADATA"};
  DbTable ports_{"PORT"};
  DbTable interfaces_{"INTERFACE"};
  DbTable neighbours_{"NEIGH"};
  DbTable locators_{"SRV6_MY_LOCATORS"};
  DbTable sids_{"SRV6_MY_SIDS"};
  DbTable routes_{"STATIC_ROUTE"};
};

std::string field_of(const Json& entry, std::string_view name) {
  std::optional<std::string> value = entry[name].as_string();
  if (!value) throw BadInput(fmt::format("it needs \"{}\", as a string", name));
  return std::move(*value);
}

// What comes before the separator, which is taken off with it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

class ConfigReader {
 public:
  ConfigReader(const Json& document, const fabric::FabricConfig& config, fabric::Tier tier)
      : table_(config.topology.ports(tier), link_mtu(config), "Ethernet", lanes_in_port(config, tier)) {
    const auto read_each = [&](std::string_view table,
                               void (ConfigReader::*read)(std::string_view, const Json&)) {
      for (const auto& [key, entry] : document[table].members()) {
        try {
          (this->*read)(key, entry);
        } catch (const BadInput& error) {
          throw BadInput(fmt::format("{} {}: {}", table, in_quotes(key), error.what()));
        }
      }
    };
    read_each("DEVICE_METADATA", &ConfigReader::read_metadata);
    read_each("INTERFACE", &ConfigReader::read_interface);
    read_each("PORT", &ConfigReader::read_port);
    read_each("NEIGH", &ConfigReader::read_neighbour);
    read_each("SRV6_MY_LOCATORS", &ConfigReader::read_locator);
    read_each("STATIC_ROUTE", &ConfigReader::read_route);
    read_each("SRV6_MY_SIDS", &ConfigReader::read_sid);
  }

  fabric::SwitchTable finish() { return table_.finish(); }

 private:
  using Action = fabric::TableEntry::Action;

  void read_metadata(std::string_view key, const Json& entry) {
    if (key == "localhost") table_.set_mac(mac_from(field_of(entry, "mac")));
  }

  void read_interface(std::string_view key, const Json& /*entry*/) { routed_.emplace(key); }

  void read_port(std::string_view key, const Json& entry) {
    if (entry["admin_status"].as_string() == "up" && routed_.contains(key))
      table_.bring_up(key, entry["mtu"].as_string().value_or(kDefaultPortMtu));
  }

  void read_neighbour(std::string_view key, const Json& entry) {
    const uint32_t port = table_.port_called(take_until(key, '|'));
    table_.set_neighbour(port, ipv6_from(key), mac_from(field_of(entry, "neigh")));
  }

  void read_locator(std::string_view key, const Json& entry) {
    if (entry["block_len"].as_string().value_or("32") != "32" ||
        entry["node_len"].as_string().value_or("16") != "16")
      throw BadInput("the block must have 32 bits and the node 16");
    locators_[std::string(key)] = ipv6_from(field_of(entry, "prefix"));
  }

  void read_sid(std::string_view key, const Json& entry) {
    const auto locator = locators_.find(take_until(key, '|'));
    if (locator == locators_.end()) throw BadInput("there is no such locator");
    const fabric::Prefix prefix = prefix_from(key);
    const std::string action = field_of(entry, "action");
    if (action == "uA") {
      return table_.replace(prefix, Action::shift_and_forward,
                            {table_.next_hop(field_of(entry, "interface"), field_of(entry, "adj"))});
    }
    if (action != "uN") throw BadInput("the action must be uN or uA");
    if (prefix.address != locator->second) throw BadInput("a uN must be its locator's prefix");
    table_.replace(prefix, Action::shift);
  }

  void read_route(std::string_view key, const Json& entry) {
    if (key.find('|') != key.npos && take_until(key, '|') != "default") return;
    const fabric::Prefix prefix = prefix_from(key);
    if (entry["blackhole"].as_string() == "true") return table_.replace(prefix, Action::discard);
    const std::string all_names = field_of(entry, "ifname");
    const std::string all_addresses = field_of(entry, "nexthop");
    std::string_view names = all_names;
    std::string_view addresses = all_addresses;
    do {
      table_.append(prefix, table_.next_hop(take_until(names, ','), take_until(addresses, ',')));
    } while (!names.empty() || !addresses.empty());
  }

  TableBuilder table_;
  std::set<std::string, std::less<>> routed_;
  std::map<std::string, Ipv6Bytes, std::less<>> locators_;
};

}  // namespace

std::string format_sonic_config(const fabric::FabricConfig& config, fabric::Node node,
                                const fabric::SwitchTable& table) {
  return ConfigWriter(config, node, table).text();
}

fabric::SwitchTable parse_sonic_config(std::string_view text, const std::string& file,
                                       const fabric::FabricConfig& config, fabric::Node node) {
  try {
    return ConfigReader(Json::parse(text), config, node.tier).finish();
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", file, error.what()));
  } catch (const std::bad_alloc&) {
    refuse_for_memory(file);
  }
}

}  // namespace mrc::plan

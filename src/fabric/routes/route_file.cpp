#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/core/mac_address.hpp"
#include "base/core/number.hpp"
#include "base/text/setting.hpp"
#include "fabric/model/dscp_settings.hpp"
#include "fabric/routes/node_routes.hpp"

namespace mrc::fabric {
namespace {

constexpr int kFormat = 1;
constexpr size_t kMaxNameSize = 64;
constexpr size_t kMaxRoutes = 1 << 16;
constexpr size_t kMaxParts = 8;
constexpr uint32_t kMaxChoiceCount = 1 << 16;

// In the order of their enumerations.
const Setting::Words kLinks{"packet", "memory"};
const Setting::Words kForwardings{"ecmp", "structured", "srv6"};
const Setting::Words kUsidFormats{"f3216", "f1616"};

bool is_control(char letter) { return std::iscntrl(static_cast<unsigned char>(letter)) != 0; }

template <class Enum>
void read_choice(const Setting& table, std::string_view key, Setting::Words words, Enum& value) {
  if (const auto setting = table.find(key)) value = static_cast<Enum>(setting->choice(words));
}

std::string read_name(const Setting& setting) {
  std::string name = setting.text();
  if (name.empty() || name.size() > kMaxNameSize || std::any_of(name.begin(), name.end(), is_control))
    setting.fail(fmt::format("it must be 1 to {} printable characters", kMaxNameSize));
  return name;
}

Ipv6Bytes parse_ipv6(const Setting& setting, std::string_view text) {
  const std::optional<IpAddress> address = parse_ip_address(text);
  if (!address || address->version != IpVersion::v6)
    setting.fail("it needs an IPv6 address, such as fd00::1");
  return address->bytes;
}

Ipv6Bytes read_ipv6(const Setting& setting) { return parse_ipv6(setting, setting.text()); }

MacAddress read_mac(const Setting& setting) {
  const std::optional<MacAddress> mac = parse_mac(setting.text());
  if (!mac) setting.fail("it must be a MAC address, such as 02:00:00:00:00:01");
  return *mac;
}

wire::DscpMap read_dscps(const Setting& table) {
  const wire::DscpMap dscps = read_dscp_numbers(table);
  for (const uint8_t whole : {dscps.no_trim, dscps.trimmable, dscps.trimmable_retransmit, dscps.control}) {
    if (dscps.trim(whole) != wire::Trim::none)
      table.fail(fmt::format("DSCP {} would mark both whole packets and trimmed ones", whole));
  }
  return dscps;
}

void add_port(const Setting& table, std::vector<NodeRoutes::Port>& ports) {
  table.allow_only({"interface", "address", "mac", "gateway"});
  if (ports.size() == engine::kMaxPlanes)
    table.fail(fmt::format("a NIC has at most {} ports", engine::kMaxPlanes));
  NodeRoutes::Port port{.interface = read_name(table.get("interface")),
                        .address = {read_ipv6(table.get("address"))},
                        .mac = read_mac(table.get("mac")),
                        .gateway = read_mac(table.get("gateway"))};
  for (const NodeRoutes::Port& earlier : ports) {
    if (earlier.interface == port.interface) table.get("interface").fail("an earlier port has it too");
    if (earlier.address == port.address) table.get("address").fail("an earlier port has it too");
  }
  ports.push_back(std::move(port));
}

void read_peers(const Setting& setting, Route& route) {
  const std::string text = setting.text();
  const size_t slash = text.find('/');
  const auto length = slash == text.npos ? std::nullopt : to_number<uint8_t>(text.substr(slash + 1));
  if (!length || *length > 128) setting.fail("it must be a prefix, such as fd00::/32");
  route.prefix_length = *length;
  route.prefix = parse_ipv6(setting, text.substr(0, slash));
}

Route read_route(const Setting& table, size_t planes) {
  table.allow_only({"peers", "base", "copies", "plane_step", "choices"});
  Route route{.base = read_ipv6(table.get("base"))};
  read_peers(table.get("peers"), route);
  if (const auto step = table.find("plane_step")) route.plane_step = read_ipv6(*step);
  for (const Setting& copy : table.all("copies")) {
    copy.allow_only({"from", "to", "bits"});
    route.copies.push_back({copy.get("from").integer<uint8_t>(0, 128),
                            copy.get("to").integer<uint8_t>(0, 128),
                            copy.get("bits").integer<uint8_t>(0, 128)});
  }
  for (const Setting& choice : table.all("choices")) {
    choice.allow_only({"step", "count"});
    route.choices.push_back(
        {read_ipv6(choice.get("step")), choice.get("count").integer<uint32_t>(1, kMaxChoiceCount)});
  }
  if (std::max(route.copies.size(), route.choices.size()) > kMaxParts)
    table.fail(fmt::format("a route has at most {} copies and {} choices", kMaxParts, kMaxParts));
  table.blame([&] { check_route(route, static_cast<unsigned>(planes)); });
  return route;
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    const bool plain = !is_control(letter) && letter != '"' && letter != '\\';
    result += plain ? std::string(1, letter) : fmt::format("\\u{:04x}", static_cast<int>(letter));
  }
  return result + '"';
}

std::string text_of(const Ipv6Bytes& address) { return to_string(IpAddress{address}); }

template <class Enum>
std::string_view word_for(Enum value, Setting::Words words) {
  return words.begin()[static_cast<size_t>(value)];
}

std::string format_route(const Route& route) {
  std::string text =
      fmt::format("\n[[route]]\npeers = \"{}/{}\"\nbase = \"{}\"\nplane_step = \"{}\"\ncopies = [",
                  text_of(route.prefix), route.prefix_length, text_of(route.base), text_of(route.plane_step));
  for (const Route::Copy& copy : route.copies) {
    text += fmt::format("{}{{ from = {}, to = {}, bits = {} }}", text.back() == '[' ? "" : ", ", copy.from,
                        copy.to, copy.bits);
  }
  text += "]\nchoices = [";
  for (const Route::Choice& choice : route.choices) {
    text += fmt::format("{}{{ step = \"{}\", count = {} }}", text.back() == '[' ? "" : ", ",
                        text_of(choice.step), choice.count);
  }
  return text + "]\n";
}

}  // namespace

NodeRoutes read_node_routes(const std::string& path) {
  const Setting file = Setting::read_file(path);
  const Setting format = file.get("format");
  if (format.integer<int>(1, INT32_MAX) != kFormat)
    format.fail(fmt::format("this version reads route files of format {}", kFormat));
  file.allow_only({"format", "name", "link", "fabric_socket", "forwarding", "usid_format", "routing_header",
                   "trimming", "dscp", "port", "route"});

  NodeRoutes routes{.name = read_name(file.get("name"))};
  read_choice(file, "link", kLinks, routes.link);
  read_choice(file, "forwarding", kForwardings, routes.forwarding);
  read_choice(file, "usid_format", kUsidFormats, routes.usid_format);
  if (routes.link == NodeRoutes::Link::memory) {
    routes.fabric_socket = file.get("fabric_socket").text();
  } else if (const auto socket = file.find("fabric_socket")) {
    socket->fail("it needs link = \"memory\"");
  }
  if (const auto setting = file.find("routing_header")) routes.routing_header = setting->boolean();
  if (const auto setting = file.find("trimming")) routes.trimming = setting->boolean();
  if (const auto table = file.find("dscp")) routes.dscps = read_dscps(*table);

  for (const Setting& table : file.all("port")) add_port(table, routes.ports);
  if (routes.ports.empty()) file.fail("it needs a [[port]] for each plane");
  const bool srv6 = routes.forwarding == engine::EvFormat::srv6;
  for (const Setting& table : file.all("route")) {
    if (!srv6) table.fail("routes need forwarding = \"srv6\"");
    if (routes.routes.size() == kMaxRoutes)
      table.fail(fmt::format("a NIC has at most {} routes", kMaxRoutes));
    routes.routes.push_back(read_route(table, routes.ports.size()));
  }
  if (srv6 && routes.routes.empty()) file.fail("SRv6 forwarding needs at least one [[route]]");
  return routes;
}

std::string format_node_routes(const NodeRoutes& routes) {
  std::string text = fmt::format("format = {}\nname = {}\nlink = \"{}\"\n", kFormat, quote(routes.name),
                                 word_for(routes.link, kLinks));
  if (routes.link == NodeRoutes::Link::memory)
    text += "fabric_socket = " + quote(routes.fabric_socket) + '\n';
  text +=
      fmt::format("forwarding = \"{}\"\nusid_format = \"{}\"\nrouting_header = {}\ntrimming = {}\n\n[dscp]\n",
                  word_for(routes.forwarding, kForwardings), word_for(routes.usid_format, kUsidFormats),
                  routes.routing_header, routes.trimming);
  for (const DscpKey& key : kDscpKeys) text += fmt::format("{} = {}\n", key.name, routes.dscps.*key.value);
  for (const NodeRoutes::Port& port : routes.ports) {
    text += fmt::format("\n[[port]]\ninterface = {}\naddress = \"{}\"\nmac = \"{}\"\ngateway = \"{}\"\n",
                        quote(port.interface), to_string(port.address), format_mac(port.mac),
                        format_mac(port.gateway));
  }
  for (const Route& route : routes.routes) text += format_route(route);
  return text;
}

}  // namespace mrc::fabric

#include "fabric/plan/verifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>

#include "base/text/words.hpp"
#include "fabric/model/element.hpp"
#include "fabric/plan/cabling.hpp"
#include "fabric/plan/walker.hpp"

namespace mrc::plan {
namespace {

using fabric::Tier;

constexpr size_t kProblemsShown = 20;

// Consecutive units, such as the NICs of a leaf, of which the last group may have fewer.
struct Grouping {
  uint32_t total;
  uint32_t each;

  uint32_t size_of(uint32_t group) const { return std::min(each, total - group * each); }
  uint32_t groups() const { return (total - 1) / each + 1; }
  // The next unit in the same group, in a circle.
  uint32_t next_within(uint32_t unit) const { return in_group(unit / each, unit % each + 1); }
  uint32_t in_group(uint32_t group, uint32_t place) const { return group * each + place % size_of(group); }
  double pairs_within() const {
    const double last = size_of(groups() - 1);
    return (groups() - 1.0) * each * each + last * last;
  }
};

double count_all_paths(const fabric::Topology& topology) {
  const uint32_t nics = topology.nics();
  const double in_leaf = Grouping{nics, topology.nics_per_leaf()}.pairs_within();
  const double in_pod = Grouping{nics, topology.nics_per_leaf() * topology.leaves_per_pod()}.pairs_within();
  return topology.planes() * (in_leaf + (in_pod - in_leaf) * topology.spines_per_pod() +
                              (static_cast<double>(nics) * nics - in_pod) * topology.cores());
}

auto bytes_of(const wire::DscpMap& dscps) { return std::bit_cast<std::array<uint8_t, sizeof dscps>>(dscps); }

class Verifier {
 public:
  Verifier(const std::filesystem::path& folder, uint64_t most_paths, const Progress& progress)
      : files_(Configuration::exported(folder)),
        topology_(files_.topology()),
        progress_(progress),
        result_{.all_paths = count_all_paths(topology_) <= static_cast<double>(most_paths),
                .links = topology_.link_count()} {}

  Verification run() {
    const Layout& layout = files_.layout();
    if (std::error_code unreadable; exists(layout.cabling(), unreadable)) {
      check_cabling(
          topology_, layout.cabling(), [this](std::string problem) { report(std::move(problem)); },
          progress_);
      result_.checked.emplace_back("cabling");
    }
    read_nodes();
    result_.checked.emplace_back("nodes");
    for (const Dialect dialect : files_.dialects())
      result_.checked.push_back(layout.tables(dialect).filename());
    for (uint32_t plane = 0; plane < topology_.planes(); ++plane) check_plane(static_cast<uint8_t>(plane));
    return result_;
  }

 private:
  void report(std::string problem) {
    if (++result_.problem_count <= kProblemsShown) result_.problems.push_back(std::move(problem));
  }

  // The NICs of a leaf have the same routes, so only changes are kept.
  void read_nodes() {
    for (uint32_t nic = 0; nic < topology_.nics(); ++nic) {
      progress_("route files", nic, topology_.nics());
      fabric::NodeRoutes routes = files_.routes(nic);
      for (uint32_t plane = 0; plane < topology_.planes(); ++plane)
        check_nic_port({Tier::nic, static_cast<uint8_t>(plane), nic}, routes.ports[plane]);
      if (routes.usid_format != fabric::kUsidFormat) report(routes.name + " has another format of uSID");
      if (bytes_of(routes.dscps) != bytes_of(files_.config().dscps))
        report(routes.name + " has other DSCPs than the fabric");
      if (route_sets_.empty() || route_sets_.back().routes != routes.routes)
        route_sets_.push_back({.routes = std::move(routes.routes)});
      route_set_of_.push_back(static_cast<uint32_t>(route_sets_.size() - 1));
    }
  }

  void check_nic_port(fabric::Node nic, const fabric::NodeRoutes::Port& port) {
    const fabric::Node leaf{Tier::leaf, nic.plane, topology_.leaf_of(nic.index)};
    if (port.address != nic_address(topology_, nic.index, nic.plane) || port.mac != mac_address(nic))
      report(fmt::format("{} does not have its addresses in the plan", to_string(nic)));
    if (port.gateway != mac_address(leaf))
      report(fmt::format("the gateway of {} is not {}", to_string(nic), to_string(leaf)));
    // An interface may be renamed, but another plane's name is a mix-up.
    for (uint32_t other = 0; other < topology_.planes(); ++other) {
      if (other != nic.plane && port.interface == 'p' + std::to_string(other))
        report(fmt::format("{} is on the interface of {}", to_string(nic), port.interface));
    }
  }

  std::vector<fabric::SwitchTable> read_tables(uint8_t plane) {
    const uint32_t count = topology_.switch_count() / topology_.planes();
    std::vector<fabric::SwitchTable> tables;
    for (uint32_t number = plane * count; number < (plane + 1U) * count; ++number) {
      progress_(fmt::format("tables of p{}", plane), tables.size(), count);
      const fabric::Node node = topology_.switch_at(number);
      const fabric::SwitchTable& table = tables.emplace_back(files_.table(node));
      if (table.mac != mac_address(node))
        report(fmt::format("{} does not have its MAC address in the plan", to_string(node)));
      if (files_.dialects().size() > 1) compare(node, table, files_.table(node, files_.dialects().back()));
    }
    return tables;
  }

  void compare(fabric::Node node, const fabric::SwitchTable& first, const fabric::SwitchTable& second) {
    const auto differ = [&](const std::string& where) {
      report(fmt::format("the Linux and SONiC tables of {} differ in {}", to_string(node), where));
    };
    if (first.mac != second.mac || first.neighbours != second.neighbours) differ("MAC addresses");
    // Both are in the order of their prefixes, so the lower one is what the other table lacks.
    const auto [one, other] = std::mismatch(first.entries.begin(), first.entries.end(),
                                            second.entries.begin(), second.entries.end());
    std::vector<fabric::Prefix> odd;
    if (one != first.entries.end()) odd.push_back(one->prefix);
    if (other != second.entries.end()) odd.push_back(other->prefix);
    const auto lowest = std::min_element(odd.begin(), odd.end(), [](const auto& a, const auto& b) {
      return std::tie(a.address, a.length) < std::tie(b.address, b.length);
    });
    if (lowest != odd.end()) differ("the route to " + to_string(*lowest));
  }

  void check_plane(uint8_t plane) {
    Walker walker(topology_, plane, read_tables(plane));
    const std::string step = fmt::format("paths of p{}", plane);
    for (uint32_t nic = 0; nic < topology_.nics(); ++nic) {
      progress_(step, nic, topology_.nics());
      walk_from(walker, plane, nic);
    }
    const uint64_t links = topology_.link_count() / topology_.planes();
    for (uint64_t number = plane * links; number < (plane + 1) * links; ++number) {
      const fabric::PortId lower = topology_.link_at(number);
      const fabric::PortId upper = topology_.peer(lower).value_or(lower);
      check_link_end(walker, lower, upper.node);
      check_link_end(walker, upper, lower.node);
      if (walker.was_used(lower) && walker.was_used(upper)) {
        ++result_.links_crossed;
      } else {
        report(fmt::format("no path crosses {} {}", to_string(link_element(topology_, lower)),
                           walker.was_used(lower) ? "downwards" : "upwards"));
      }
    }
  }

  void check_link_end(const Walker& walker, fabric::PortId port, fabric::Node far) {
    if (port.node.tier == Tier::nic) return;
    const fabric::Switch& device = walker.at(port.node);
    if (device.table().neighbours[port.number] != mac_address(far))
      report(fmt::format("port {} of {} lacks the MAC address of {}", port.number, to_string(port.node),
                         to_string(far)));
    if (far.tier == Tier::nic || port.number >= fabric::kAdjacencyPorts) return;
    const fabric::TableEntry* entry =
        device.look_up(usid_prefix(topology_, adjacency_usid(port)).address.data());
    if (entry == nullptr || entry->action != fabric::TableEntry::Action::shift_and_forward ||
        entry->ports != fabric::PortRange{port.number, 1})
      report(fmt::format("port {} of {} lacks its uA", port.number, to_string(port.node)));
  }

  void walk_from(Walker& walker, uint8_t plane, uint32_t nic) {
    const bool leads = topology_.downlink_of(nic) == 0;
    if (leads) walk_unused_addresses(walker, plane, nic);
    if (result_.all_paths) {
      for (uint32_t to = 0; to < topology_.nics(); ++to) walk_pair(walker, plane, nic, to, true);
      return;
    }
    // A peer at each distance. They go round in circles, so every NIC, leaf and pod is somebody's.
    const Grouping leaves{topology_.nics(), topology_.nics_per_leaf()};
    const Grouping pods{topology_.leaves(), topology_.leaves_per_pod()};
    const uint32_t leaf = topology_.leaf_of(nic);
    const uint32_t pod = topology_.pod_of_leaf(leaf);
    const bool wholly = leads || route_set_of_[nic] != route_set_of_[nic - 1];
    walk_pair(walker, plane, nic, leaves.next_within(nic), true);
    for (const uint32_t far :
         {pods.next_within(leaf), pods.in_group((pod + 1) % pods.groups(), leaf % pods.each)}) {
      if (far != leaf)
        walk_pair(walker, plane, nic, leaves.in_group(far, topology_.downlink_of(nic)), wholly);
    }
  }

  // All the paths that the route file gives for the pair, or one of them.
  void walk_pair(Walker& walker, uint8_t plane, uint32_t from, uint32_t to, bool wholly) {
    const auto blame = [&](const std::string& problem) {
      report(fmt::format("nic{} to nic{} on p{}: {}", from, to, plane, problem));
    };
    const auto walk = [&](const Ipv6Bytes& address) {
      if (const auto problem = walker.walk(from, address, to))
        blame(fmt::format("{} {}", to_string(IpAddress{address}), *problem));
    };
    if (wholly) {
      walker.count_use(false);
      walk(nic_address(topology_, to, plane).bytes);
      ++result_.plain;
    }

    const IpAddress peer = nic_address(topology_, to, 0);
    const fabric::Route* route = find_route(route_sets_[route_set_of_[from]], peer);
    if (route == nullptr) return blame("its route file has no route");
    const uint64_t paths = path_count(*route);
    if (paths > topology_.path_count(from, to))
      return blame(fmt::format("its route file has {} paths, and the fabric {}", paths,
                               topology_.path_count(from, to)));
    const Ipv6Bytes base = route_to(*route, peer);
    const uint64_t first = wholly ? 0 : from % paths;
    walker.count_use(true);
    for (uint64_t path = first; path < (wholly ? paths : first + 1); ++path) {
      const engine::Ev ev = make_ev(*route, plane, static_cast<uint32_t>(path));
      Ipv6Bytes address{};
      std::transform(base.begin(), base.end(), ev.value.begin(), address.begin(), std::bit_or<uint8_t>{});
      walk(address);
      ++result_.paths;
    }
  }

  // Without its discard route, a switch would send these back up.
  void walk_unused_addresses(Walker& walker, uint8_t plane, uint32_t nic) {
    constexpr size_t kLeafByte = 6;
    Ipv6Bytes address = leaf_prefix(topology_, plane, topology_.leaf_of(nic)).address;
    walker.count_use(false);
    for (const uint8_t leaf_byte : {address[kLeafByte], uint8_t{0xff}}) {
      address[kLeafByte] = leaf_byte;
      if (const auto problem = walker.walk(nic, address, std::nullopt))
        report(fmt::format("the unused address {} {}", to_string(IpAddress{address}), *problem));
    }
  }

  Configuration files_;
  const fabric::Topology& topology_;
  const Progress& progress_;
  Verification result_;
  std::vector<fabric::NodeRoutes> route_sets_;
  std::vector<uint32_t> route_set_of_;  // each NIC
};

}  // namespace

std::string Verification::text() const {
  std::string parts;
  for (const std::string& part : checked) parts += (parts.empty() ? "" : ", ") + part;
  std::string text =
      fmt::format("Read {}.\nWalked {}{}, which cross {} of {} in both directions, and plain IPv6 for {}.\n",
                  parts, all_paths ? "all " : "", counted(paths, "SRv6 path"), format_count(links_crossed),
                  counted(links, "link"), counted(plain, "pair"));
  if (passed()) return text + "Every one arrives, without a loop.\n";
  text += counted(problem_count, "problem") +
          (problem_count > problems.size() ? ", the first of them:\n" : ":\n");
  for (const std::string& problem : problems) text += "  " + problem + '\n';
  return text;
}

Json Verification::json() const {
  return Json::object({{"ok", passed()},
                       {"checked", std::vector<Json>(checked.begin(), checked.end())},
                       {"all_paths", all_paths},
                       {"paths", paths},
                       {"plain_pairs", plain},
                       {"links", links},
                       {"links_crossed", links_crossed},
                       {"problem_count", problem_count},
                       {"problems", std::vector<Json>(problems.begin(), problems.end())}});
}

Verification verify_export(const std::filesystem::path& folder, uint64_t most_paths,
                           const Progress& progress) {
  return Verifier(folder, most_paths, progress).run();
}

}  // namespace mrc::plan

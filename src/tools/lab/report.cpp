#include "tools/lab/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "tools/lab/lab_client.hpp"

namespace mrc::lab {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kMostHostsShown = 16;

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string headline(const LabStatus& status) {
  std::string switches = counted(status.leaves, "leaf", "leaves");
  if (status.spines > 0) switches += ", " + counted(status.spines, "spine", "spines");
  if (status.cores > 0) switches += ", " + counted(status.cores, "core", "cores");
  return fmt::format("Lab '{}' (process {}): {} on {} of {}; {}, {} {} links\n", status.name, status.process,
                     counted(status.hosts.size(), "host", "hosts"), counted(status.planes, "plane", "planes"),
                     switches, status.forwarding,
                     status.link_rate > 0 ? format_rate(status.link_rate) : "unshaped", status.link);
}

std::string ports_down(const HostStatus& host) {
  std::string planes;
  for (size_t plane = 0; plane < host.carrier.size(); ++plane) {
    if (!host.carrier[plane]) planes += fmt::format(" p{}", plane);
  }
  return planes.empty() ? "" : "down:" + planes;
}

// A long list keeps its ends, and the hosts with a port down.
std::string hosts_text(const LabStatus& status) {
  const size_t last_plane = status.planes - 1;
  std::vector<Row> rows{{"host", "on p0", last_plane > 0 ? fmt::format("on p{}", last_plane) : "", "ports"}};
  for (size_t nic = 0; nic < status.hosts.size(); ++nic) {
    const HostStatus& host = status.hosts[nic];
    const std::string down = ports_down(host);
    if (nic + 1 < kMostHostsShown || nic + 1 == status.hosts.size() || !down.empty()) {
      rows.push_back({host.name, host.addresses.front(), last_plane > 0 ? host.addresses.back() : "",
                      down.empty() ? "up" : down});
    } else if (rows.back().front() != "...") {
      rows.push_back({"...", "", "", ""});
    }
  }
  return format_table(rows, rows.front().size());
}

std::string faults_text(const LabStatus& status) {
  std::string text = status.faults.empty() ? "No faults\n" : "Faults\n";
  for (const FaultStatus& fault : status.faults) text += "  " + fault_text(fault) + '\n';
  return text;
}

Row counter_row(const NamedCounters& named) {
  const ElementCounters& all = named.counters;
  Row row{named.where};
  for (const uint64_t count : {all.from_nics, all.to_nics, all.packets, all.marked, all.trimmed,
                               all.overflowed, all.no_carrier, all.lost, all.unroutable, all.undelivered}) {
    row.push_back(std::to_string(count));
  }
  return row;
}

std::string counters_text(const LabStatus& status) {
  std::vector<Row> rows{{"", "from", "to", "", "ECN", "", "dropped:", "no", "", "no", "no"},
                        {"frames", "hosts", "hosts", "forwarded", "marked", "trimmed", "overflow", "carrier",
                         "lost", "route", "taker"}};
  for (const NamedCounters& part : status.parts) rows.push_back(counter_row(part));
  rows.push_back(counter_row(status.total));
  return format_table(rows, 1);
}

std::string capture_text(const CaptureStatus& capture) {
  if (capture.path.empty()) return "";
  return fmt::format("Captured {} of at most {} frames in {}{}\n", capture.packets, capture.limit,
                     capture.path, capture.error.empty() ? "" : "; stopped: " + capture.error);
}

std::string suggestions(const LabStatus& status) {
  const std::string& far = status.hosts.back().name;
  const bool named_hosts = status.link == "veth";
  const std::string victim = status.spines > 0 ? "p0.spine0 silent" : "nic0.p0 down";
  std::string text = "Try:\n";
  if (status.name != lab_from_environment()) text += fmt::format("  export MRC_LAB={}\n", status.name);
  if (named_hosts) text += fmt::format("  mrc lab exec nic0 -- ping -c 3 {}\n", far);
  const std::string meeting = named_hosts ? far : "localhost";
  text += fmt::format("  mrc lab exec {} -- mrc perf --listen {} &\n", far, meeting);
  text += fmt::format("  mrc lab exec nic0 -- mrc perf --to {} --seconds 5 &\n", meeting);
  return text + fmt::format("  mrc lab fault {} --for 2s\n  mrc lab status\n  mrc lab down\n", victim);
}

Json counters_json(const NamedCounters& named) {
  const ElementCounters& all = named.counters;
  return Json::object({{"where", named.where},
                       {"from_hosts", all.from_nics},
                       {"from_hosts_bytes", all.from_nics_bytes},
                       {"to_hosts", all.to_nics},
                       {"to_hosts_bytes", all.to_nics_bytes},
                       {"forwarded", all.packets},
                       {"forwarded_bytes", all.bytes},
                       {"ecn_marked", all.marked},
                       {"trimmed", all.trimmed},
                       {"dropped", all.all_drops()},
                       {"drops", Json::object({{"overflow", all.overflowed},
                                               {"no_carrier", all.no_carrier},
                                               {"lost", all.lost},
                                               {"no_route", all.unroutable},
                                               {"no_taker", all.undelivered}})},
                       {"peak_queue_bytes", all.peak_queue}});
}

Json host_json(const HostStatus& host) {
  std::vector<Json> carrier;
  carrier.reserve(host.carrier.size());
  for (const bool up : host.carrier) carrier.emplace_back(up);
  return Json::object({{"name", host.name},
                       {"addresses", std::vector<Json>(host.addresses.begin(), host.addresses.end())},
                       {"carrier", carrier}});
}

Json capture_json(const CaptureStatus& capture) {
  if (capture.path.empty()) return {};
  return Json::object({{"file", capture.path},
                       {"frames", capture.packets},
                       {"limit", capture.limit},
                       {"error", capture.error.empty() ? Json() : Json(capture.error)}});
}

template <class Item>
Json array_of(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  std::vector<Json> array(items.size());
  std::ranges::transform(items, array.begin(), convert);
  return array;
}

}  // namespace

std::string welcome_text(const LabStatus& status) {
  return headline(status) + '\n' + hosts_text(status) + '\n' +
         (status.faults.empty() ? "" : faults_text(status) + '\n') + suggestions(status);
}

std::string status_text(const LabStatus& status) {
  return headline(status) + '\n' + (status.total.where == "all" ? hosts_text(status) + '\n' : "") +
         faults_text(status) + '\n' + counters_text(status) + capture_text(status.capture);
}

std::string down_text(const LabStatus& status) {
  return fmt::format("Lab '{}' is down\n{}", status.name, capture_text(status.capture));
}

std::string list_text(const std::vector<LabStatus>& labs) {
  if (labs.empty()) return "No lab is running\n";
  std::vector<Row> rows{{"lab", "file", "link", "hosts", "planes", "faults", "process"}};
  for (const LabStatus& status : labs) {
    rows.push_back({status.name, status.file, status.link, std::to_string(status.hosts.size()),
                    std::to_string(status.planes), std::to_string(status.faults.size()),
                    std::to_string(status.process)});
  }
  return format_table(rows, 3);
}

std::string fault_text(const FaultStatus& fault) {
  if (fault.remaining == kNever) return fault.description;
  return fmt::format("{}, ending in {}", fault.description, format_duration(fault.remaining));
}

std::string heal_text(const std::string& where, const std::vector<FaultStatus>& healed,
                      const std::vector<FaultStatus>& left) {
  std::string text = healed.empty() ? fmt::format("No fault on or within {}\n", where) : "";
  for (const FaultStatus& fault : healed) text += fmt::format("Healed: {}\n", fault.description);
  for (const FaultStatus& fault : left) text += fmt::format("Still in force: {}\n", fault_text(fault));
  return text;
}

Json summary_json(const LabStatus& status) {
  return Json::object({{"name", status.name},
                       {"file", status.file},
                       {"pid", status.process},
                       {"uptime_s", to_seconds(status.uptime)},
                       {"link", status.link},
                       {"forwarding", status.forwarding},
                       {"nics", status.hosts.size()},
                       {"planes", status.planes},
                       {"link_gbps", status.link_rate > 0 ? Json(status.link_rate / 1e9) : Json()}});
}

Json status_json(const LabStatus& status) {
  return summary_json(status).with(Json::object({{"hosts", array_of(status.hosts, host_json)},
                                                 {"faults", faults_json(status.faults)},
                                                 {"counters", counters_json(status.total)},
                                                 {"parts", array_of(status.parts, counters_json)},
                                                 {"capture", capture_json(status.capture)}}));
}

Json list_json(const std::vector<LabStatus>& labs) {
  return Json::object({{"labs", array_of(labs, summary_json)}});
}

Json fault_json(const FaultStatus& fault) {
  return Json::object(
      {{"where", fault.where},
       {"kind", fault.kind},
       {"description", fault.description},
       {"remaining_s", fault.remaining == kNever ? Json() : Json(to_seconds(fault.remaining))}});
}

Json faults_json(const std::vector<FaultStatus>& faults) { return array_of(faults, fault_json); }

}  // namespace mrc::lab

#include "device/control/messages.hpp"

#include "base/text/message.hpp"

namespace mrc::control {

// A snapshot keeps these in two lists.
struct PlaneReport {
  PlaneStatistics counters;
  Snapshot::Plane paths;
};

static void visit_figures(auto& visit, const auto& figures, auto& owner) {
  for (const auto& figure : figures) visit(figure.name, owner.*figure.member);
}

// Writes `text`, or returns what is read in its place, which is null if there is nothing.
template <class Visit>
static Json visit_text(Visit& visit, std::string_view name, const Json& text) {
  Json value = Visit::kReads ? Json() : text;
  visit(name, value);
  return value;
}

static std::string text_in(const Json& json) { return json.as_string().value_or(""); }

static void fields(auto& visit, Snapshot::Plane& paths) { visit_figures(visit, kEvStates, paths.evs); }

static void fields(auto& visit, PlaneReport& plane) {
  MRC_FIELDS(visit, plane.counters.address, plane.counters.interface, plane.counters.carrier,
             plane.paths.closed);
  visit("evs", plane.paths);
  visit_figures(visit, kPlaneCounters, plane.counters);
}

static void fields(auto& visit, Snapshot::Qp& qp) {
  MRC_FIELDS(visit, qp.number, qp.peer, qp.ev_profile, qp.failed, qp.acknowledged_bytes, qp.received_bytes);
  visit("retransmitted_packets", qp.retransmitted);
  visit("window_bytes", qp.window_bytes);
  visit("rtt_ns", qp.round_trip);
}

template <class Visit>
static void fields(Visit& visit, Snapshot::UsedEv& used) {
  visit("profile", used.profile);
  const Json format = visit_text(visit, "format", to_string(used.format));
  const Json ev = visit_text(visit, "ev", to_string(used.ev, used.format));
  const Json state = visit_text(visit, "state", to_string(used.state));
  if (!Visit::kReads) return;
  used.format = parse_format(text_in(format));
  used.ev = parse_ev(text_in(ev));
  for (const engine::EvState known : {engine::EvState::assumed_bad, engine::EvState::denied}) {
    if (text_in(state) == to_string(known)) used.state = known;
  }
}

template <class Visit>
static void fields(Visit& visit, Snapshot& snapshot) {
  std::vector<PlaneReport> planes;
  planes.reserve(snapshot.planes.size());
  for (const PlaneStatistics& plane : snapshot.counters.planes)
    planes.push_back({plane, snapshot.planes[planes.size()]});
  visit("pid", snapshot.process);
  MRC_FIELDS(visit, snapshot.program, snapshot.device, snapshot.udp_port);
  visit("monotonic_ns", snapshot.taken);
  MRC_FIELDS(visit, snapshot.qp_count, snapshot.failed_qps, snapshot.window_bytes);
  visit("mean_rtt_ns", snapshot.mean_round_trip);
  visit("longest_rtt_ns", snapshot.longest_round_trip);
  MRC_FIELDS(visit, planes, snapshot.qps, snapshot.warnings);
  visit_figures(visit, kProcessCounters, snapshot.counters);
  if (Visit::kReads || !snapshot.evs.empty()) visit("evs", snapshot.evs);
  if (!Visit::kReads) return;
  for (const PlaneReport& plane : planes) {
    snapshot.counters.planes.push_back(plane.counters);
    snapshot.planes.push_back(plane.paths);
  }
}

template <class Visit>
static void fields(Visit& visit, PathEvent& event) {
  using enum engine::EvState;
  const bool routed = event.format == EvFormat::srv6 && !event.whole_plane;
  visit("unix_ns", event.unix_time);
  visit("pid", event.process);
  MRC_FIELDS(visit, event.qp, event.peer);
  const Json state = visit_text(visit, "state", to_string(event.good ? good : assumed_bad));
  MRC_FIELDS(visit, event.ev.plane, event.profile);
  const Json format = visit_text(visit, "format", to_string(event.format));
  const Json ev = visit_text(visit, "ev", event.whole_plane ? Json() : to_string(event.ev, event.format));
  const Json destination =
      visit_text(visit, "destination", routed ? to_string(IpAddress{event.destination}) : Json());
  visit("dropped", event.dropped);
  if (!Visit::kReads) return;
  event.good = text_in(state) == to_string(good);
  event.format = parse_format(text_in(format));
  event.whole_plane = ev.is_null();
  if (!event.whole_plane) event.ev = parse_ev(text_in(ev));
  event.destination = parse_ip_address(text_in(destination)).value_or(IpAddress{}).bytes;
}

Json to_json(const Snapshot& snapshot) { return MessageWriter::write(snapshot); }
Json to_json(const Snapshot::UsedEv& used) { return MessageWriter::write(used); }
Json to_json(const PathEvent& event) { return MessageWriter::write(event); }
Json json_list(const std::vector<std::string>& texts) { return MessageWriter::write(texts); }

Snapshot snapshot_from(const Json& json) { return MessageReader::read<Snapshot>(json, Absent::keep_default); }
PathEvent event_from(const Json& json) { return MessageReader::read<PathEvent>(json, Absent::keep_default); }
std::vector<std::string> warnings_from(const Json& json) {
  return MessageReader::read<std::vector<std::string>>(json["warnings"]);
}

}  // namespace mrc::control

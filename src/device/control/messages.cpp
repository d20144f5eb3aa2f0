#include "device/control/messages.hpp"

#include <algorithm>
#include <charconv>

namespace mrc::control {
namespace {

// By way of its text, as a double would round it.
template <class Number = uint64_t>
Number whole(const Json& json) {
  const std::string text = json.text();
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Duration nanoseconds_in(const Json& json) { return Duration{whole<int64_t>(json)}; }
std::string text_in(const Json& json) { return json.as_string().value_or(""); }
bool is_true(const Json& json) { return json.as_boolean().value_or(false); }

template <class Figures, class Owner>
Json figures_json(const Figures& figures, const Owner& owner) {
  std::vector<std::pair<std::string_view, Json>> members;
  members.reserve(figures.size());
  for (const auto& figure : figures) members.emplace_back(figure.name, owner.*figure.member);
  return Json::object_of(members);
}

template <class Owner, class Value, size_t Count>
void read_figures(const std::array<Figure<Owner, Value>, Count>& figures, const Json& json, Owner& owner) {
  for (const auto& figure : figures) owner.*figure.member = whole<Value>(json[figure.name]);
}

Json qp_json(const Snapshot::Qp& qp) {
  return Json::object({{"number", qp.number},
                       {"peer", qp.peer},
                       {"ev_profile", qp.ev_profile},
                       {"failed", qp.failed},
                       {"acknowledged_bytes", qp.acknowledged_bytes},
                       {"received_bytes", qp.received_bytes},
                       {"retransmitted_packets", qp.retransmitted},
                       {"window_bytes", qp.window_bytes},
                       {"rtt_ns", qp.round_trip.count()}});
}

Snapshot::Qp qp_from(const Json& json) {
  return {.number = whole<uint32_t>(json["number"]),
          .peer = text_in(json["peer"]),
          .ev_profile = whole(json["ev_profile"]),
          .failed = is_true(json["failed"]),
          .acknowledged_bytes = whole(json["acknowledged_bytes"]),
          .received_bytes = whole(json["received_bytes"]),
          .retransmitted = whole(json["retransmitted_packets"]),
          .window_bytes = whole(json["window_bytes"]),
          .round_trip = nanoseconds_in(json["rtt_ns"])};
}

Snapshot::UsedEv used_ev_from(const Json& json) {
  Snapshot::UsedEv used{whole(json["profile"]), parse_ev(text_in(json["ev"])),
                        parse_format(text_in(json["format"]))};
  const std::string state = text_in(json["state"]);
  for (const engine::EvState known : {engine::EvState::assumed_bad, engine::EvState::denied}) {
    if (state == to_string(known)) used.state = known;
  }
  return used;
}

}  // namespace

Json json_list(const std::vector<std::string>& texts) {
  return json_list(texts, [](const std::string& text) { return text; });
}

std::vector<std::string> texts_from(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list.items()) texts.push_back(text_in(item));
  return texts;
}

Json to_json(const Snapshot::UsedEv& used) {
  return Json::object({{"profile", used.profile},
                       {"format", to_string(used.format)},
                       {"ev", to_string(used.ev, used.format)},
                       {"state", to_string(used.state)}});
}

Json to_json(const Snapshot& snapshot) {
  std::vector<Json> planes;
  for (const PlaneStatistics& plane : snapshot.counters.planes) {
    const Snapshot::Plane& paths = snapshot.planes[planes.size()];
    planes.push_back(Json::object({{"address", plane.address},
                                   {"interface", plane.interface},
                                   {"carrier", plane.carrier},
                                   {"closed", paths.closed},
                                   {"evs", figures_json(kEvStates, paths.evs)}})
                         .with(figures_json(kPlaneCounters, plane)));
  }
  Json json = Json::object({{"pid", snapshot.process},
                            {"program", snapshot.program},
                            {"device", snapshot.device},
                            {"udp_port", snapshot.udp_port},
                            {"monotonic_ns", snapshot.taken.count()},
                            {"qp_count", snapshot.qp_count},
                            {"failed_qps", snapshot.failed_qps},
                            {"window_bytes", snapshot.window_bytes},
                            {"mean_rtt_ns", snapshot.mean_round_trip.count()},
                            {"longest_rtt_ns", snapshot.longest_round_trip.count()},
                            {"planes", planes},
                            {"qps", json_list(snapshot.qps, qp_json)},
                            {"warnings", json_list(snapshot.warnings)}})
                  .with(figures_json(kProcessCounters, snapshot.counters));
  if (snapshot.evs.empty()) return json;
  return json.with(
      Json::object({{"evs", json_list(snapshot.evs, [](const auto& used) { return to_json(used); })}}));
}

Snapshot snapshot_from(const Json& json) {
  Snapshot snapshot{.process = whole<int>(json["pid"]),
                    .program = text_in(json["program"]),
                    .device = text_in(json["device"]),
                    .udp_port = whole<uint16_t>(json["udp_port"]),
                    .taken = nanoseconds_in(json["monotonic_ns"]),
                    .qp_count = whole<uint32_t>(json["qp_count"]),
                    .failed_qps = whole<uint32_t>(json["failed_qps"]),
                    .window_bytes = whole(json["window_bytes"]),
                    .mean_round_trip = nanoseconds_in(json["mean_rtt_ns"]),
                    .longest_round_trip = nanoseconds_in(json["longest_rtt_ns"]),
                    .warnings = texts_from(json["warnings"])};
  read_figures(kProcessCounters, json, snapshot.counters);
  for (const Json& plane : json["planes"].items()) {
    snapshot.counters.planes.push_back({.address = text_in(plane["address"]),
                                        .interface = text_in(plane["interface"]),
                                        .carrier = is_true(plane["carrier"])});
    read_figures(kPlaneCounters, plane, snapshot.counters.planes.back());
    snapshot.planes.push_back({.closed = is_true(plane["closed"])});
    read_figures(kEvStates, plane["evs"], snapshot.planes.back().evs);
  }
  for (const Json& qp : json["qps"].items()) snapshot.qps.push_back(qp_from(qp));
  for (const Json& used : json["evs"].items()) snapshot.evs.push_back(used_ev_from(used));
  return snapshot;
}

Json to_json(const PathEvent& event) {
  const bool routed = event.format == EvFormat::srv6 && !event.whole_plane;
  return Json::object(
      {{"unix_ns", event.unix_time.count()},
       {"pid", event.process},
       {"qp", event.qp},
       {"peer", event.peer},
       {"state", to_string(event.good ? engine::EvState::good : engine::EvState::assumed_bad)},
       {"plane", event.ev.plane},
       {"profile", event.profile},
       {"format", to_string(event.format)},
       {"ev", event.whole_plane ? Json() : Json(to_string(event.ev, event.format))},
       {"destination", routed ? Json(to_string(IpAddress{event.destination})) : Json()},
       {"dropped", event.dropped}});
}

PathEvent event_from(const Json& json) {
  const std::optional<std::string> ev = json["ev"].as_string();
  return {.unix_time = nanoseconds_in(json["unix_ns"]),
          .process = whole<int>(json["pid"]),
          .qp = whole<uint32_t>(json["qp"]),
          .peer = text_in(json["peer"]),
          .profile = whole(json["profile"]),
          .format = parse_format(text_in(json["format"])),
          .ev = ev ? parse_ev(*ev) : Ev{whole<uint8_t>(json["plane"])},
          .whole_plane = !ev,
          .destination = parse_ip_address(text_in(json["destination"])).value_or(IpAddress{}).bytes,
          .good = text_in(json["state"]) == to_string(engine::EvState::good),
          .dropped = whole<uint32_t>(json["dropped"])};
}

}  // namespace mrc::control

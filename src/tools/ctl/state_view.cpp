#include "tools/ctl/state_view.hpp"

#include <fmt/format.h>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "base/text/words.hpp"
#include "device/control/controller.hpp"
#include "device/control/messages.hpp"

namespace mrc::ctl {
namespace {

using control::json_list;
using control::State;
using control::Store;

// A table and a JSON list, made row by row. An empty one is left out of the text.
class Listing {
 public:
  explicit Listing(std::vector<std::string> heading) : rows_{std::move(heading)} {}

  void add(std::vector<std::string> row, Json item) {
    rows_.push_back(std::move(row));
    items_.push_back(std::move(item));
  }
  std::string text() const { return items_.empty() ? "" : '\n' + format_table(rows_, rows_.front().size()); }
  Json json() const { return items_; }

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<Json> items_;
};

std::string state_text(control::ProfileState state, bool in_use = false) {
  return fmt::format("{}{}", to_string(state), in_use ? ", in use" : "");
}

Listing list_ports(const State& state, unsigned ports) {
  Listing listing({"port", "state"});
  const engine::PortMask closed = state.closed_ports(ports);
  for (unsigned plane = 0; plane < ports; ++plane) {
    const engine::PortMask bit = engine::port_bit(plane);
    const char* const word = (state.disabled_ports & bit) != 0 ? "disabled"
                             : (closed & bit) != 0             ? "drained"
                                                               : "enabled";
    listing.add({fmt::format("p{}", plane), word}, Json::object({{"plane", plane}, {"state", word}}));
  }
  return listing;
}

Listing list_formats(const State& state) {
  Listing listing({"format profile", "state", "mode", "widths"});
  for (const auto& [id, profile] : state.formats) {
    const std::string widths = fmt::to_string(fmt::join(profile.layout.widths, ","));
    const std::string mode(control::to_string(profile.layout.format));
    listing.add(
        {std::to_string(id), state_text(profile.state), mode, widths},
        Json::object({{"id", id},
                      {"state", to_string(profile.state)},
                      {"mode", mode},
                      {"widths", json_list(profile.layout.widths, [](uint32_t width) { return width; })}}));
  }
  return listing;
}

Json field_json(const engine::EvField& field) {
  return Json::object({{"width", field.width},
                       {"initial", field.initial},
                       {"min", field.min},
                       {"max", field.max},
                       {"mask", field.mask}});
}

Listing list_ev_profiles(const State& state, const Target& target) {
  constexpr std::array<const char*, 4> kEvents{"none", "good", "bad", "both"};
  Listing listing({"EV profile", "state", "mode", "format", "EVs", "min active", "events", "denied"});
  for (const auto& [id, profile] : state.ev_profiles) {
    const bool in_use = target.store.is_held(Store::Kind::ev, id);
    const engine::EvFormat format = format_of(state, profile, target.formats.front());
    const auto unless_zero = [](size_t number) { return number != 0 ? std::to_string(number) : "-"; };
    const char* const events = kEvents[profile.event_mask % kEvents.size()];
    listing.add(
        {std::to_string(id), state_text(profile.state, in_use), std::string(to_string(profile.mode)),
         fmt::format("{} ({})", profile.format, control::to_string(format)), unless_zero(profile.count),
         unless_zero(profile.min_active), events, unless_zero(profile.denied.size())},
        Json::object(
            {{"id", id},
             {"state", to_string(profile.state)},
             {"in_use", in_use},
             {"mode", to_string(profile.mode)},
             {"format", profile.format},
             {"count", profile.count},
             {"min_active", profile.min_active},
             {"events", events},
             {"fields", json_list(profile.fields, field_json)},
             {"denied", json_list(profile.denied, [&](auto& ev) { return to_string(ev, format); })}}));
  }
  return listing;
}

View view_nscc(const control::NsccConfig& config) {
  View view{fmt::format("base_rtt={} max_cwnd={}", format_duration(Duration{config.base_rtt}),
                        format_size(config.max_cwnd)),
            Json::object({{"disable_qa", config.disable_qa}})};
  const auto add = [&](std::string_view name, auto value) {
    if (value != 0 && name != "base_rtt" && name != "max_cwnd")
      view.text += fmt::format(" {}={}", name, value);
    view.json = view.json.with(Json::object({{name, value}}));
  };
  for (const auto& [name, member] : control::kNsccIntegers) add(name, config.*member);
  for (const auto& [name, member] : control::kNsccReals) add(name, config.*member);
  if (config.disable_qa) view.text += " disable_qa=1";
  return view;
}

Listing list_cc_profiles(const State& state, const Store& store) {
  Listing listing({"CC profile", "state", "algorithm", "configuration"});
  for (const auto& [id, profile] : state.cc_profiles) {
    const bool in_use = store.is_held(Store::Kind::cc, id);
    const View config = profile.config ? view_nscc(*profile.config) : View{};
    const std::string algorithm(profile.nscc ? control::kNscc : "none");
    listing.add({std::to_string(id), state_text(profile.state, in_use), algorithm, config.text},
                Json::object({{"id", id},
                              {"state", to_string(profile.state)},
                              {"in_use", in_use},
                              {"algorithm", algorithm},
                              {"config", config.json}}));
  }
  return listing;
}

Listing list_drains(const State& state) {
  Listing listing({"drained", "by", "reason"});
  for (const control::Drain& drain : state.drains) {
    listing.add(
        {drain.name, std::string(to_string(drain.author)), drain.reason},
        Json::object({{"where", drain.name}, {"by", to_string(drain.author)}, {"reason", drain.reason}}));
  }
  return listing;
}

Listing list_processes(const Store& store) {
  Listing listing({"process", "program", "UDP port", "QPs", "remarks"});
  std::vector<int> silent;
  for (const control::Snapshot& process : take_snapshots(store, control::Detail::counters, &silent)) {
    const std::string remarks = fmt::to_string(fmt::join(process.warnings, "; "));
    listing.add({std::to_string(process.process), printable_name(process.program),
                 std::to_string(process.udp_port), std::to_string(process.qp_count), remarks},
                Json::object({{"pid", process.process},
                              {"answers", true},
                              {"program", process.program},
                              {"udp_port", process.udp_port},
                              {"qp_count", process.qp_count},
                              {"warnings", json_list(process.warnings)}}));
  }
  for (const int process : silent) {
    listing.add({std::to_string(process), "", "", "", "does not answer"},
                Json::object({{"pid", process}, {"answers", false}}));
  }
  return listing;
}

}  // namespace

View view_device(const Target& target) {
  const Store& store = target.store;
  const State state = store.read();
  const std::string address = to_string(store.device());
  const std::string name = host_name(address);
  View view{
      fmt::format("Device {}{}, with its state in {}\n", address, name != address ? " (" + name + ')' : "",
                  store.folder().empty() ? "no folder" : store.folder().string()),
      Json::object({{"device", address}, {"folder", store.folder().string()}})};
  if (const auto& dscps = state.trim_dscps) {
    view.text += fmt::format("Trimmed packets have DSCP {}, or {} on the last hop\n", dscps->in_fabric,
                             dscps->last_hop);
    view.json = view.json.with(
        Json::object({{"trimmed_dscp", dscps->in_fabric}, {"last_hop_dscp", dscps->last_hop}}));
  }
  const auto add = [&](std::string_view key, const Listing& listing) {
    view.text += listing.text();
    view.json = view.json.with(Json::object({{key, listing.json()}}));
  };
  add("ports", list_ports(state, known_ports(state, target)));
  add("drains", list_drains(state));
  add("format_profiles", list_formats(state));
  add("ev_profiles", list_ev_profiles(state, target));
  add("cc_profiles", list_cc_profiles(state, store));
  add("processes", list_processes(store));
  return view;
}

View view_evs(const Target& target, control::ProfileId profile) {
  const std::vector<control::Snapshot::UsedEv> evs = query_evs(target.store, profile);
  Listing listing({"EV", "state", "path"});
  for (const control::Snapshot::UsedEv& used : evs) {
    const std::vector<std::string> hops = hops_of(used.ev, used.format);
    listing.add(
        {to_string(used.ev, used.format), std::string(control::to_string(used.state)), join_hops(hops)},
        to_json(used).with(Json::object({{"path", json_list(hops)}})));
  }
  const std::string address = to_string(target.store.device());
  return {fmt::format(
              "EV profile {} of {}: {}\n{}", profile, host_name(address),
              evs.empty() ? "each process finds its own EVs, and none is sending" : counted(evs.size(), "EV"),
              listing.text()),
          Json::object({{"device", address}, {"evs", listing.json()}})};
}

}  // namespace mrc::ctl

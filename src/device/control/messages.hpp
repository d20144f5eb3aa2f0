#pragma once

// Reports as JSON. Readers pass over keys that they do not know, so releases can watch each other.

#include <array>
#include <string_view>

#include "base/text/json.hpp"
#include "device/control/reports.hpp"

namespace mrc::control {

template <class Owner, class Value = uint64_t>
struct Figure {
  std::string_view name;
  Value Owner::*member;
  std::string_view meaning;
};

constexpr std::array<Figure<PlaneStatistics>, 10> kPlaneCounters{{
    {"sent_packets", &PlaneStatistics::sent_packets, "Write packets sent, retransmissions included"},
    {"sent_bytes", &PlaneStatistics::sent_bytes, "Payload sent, retransmissions included"},
    {"retransmitted_packets", &PlaneStatistics::retransmitted, "Packets resent on this plane"},
    {"lost_packets", &PlaneStatistics::lost, "Packets sent on this plane and given up"},
    {"received_packets", &PlaneStatistics::received_packets, "Whole Write packets received"},
    {"received_bytes", &PlaneStatistics::received_bytes, "Payload placed, without duplicates"},
    {"congestion_marks", &PlaneStatistics::congestion_marks, "Write packets that arrived with an ECN mark"},
    {"trimmed_packets", &PlaneStatistics::trimmed, "Write packets that arrived as headers alone"},
    {"receive_overflows", &PlaneStatistics::receive_overflows, "Packets that this host had no room for"},
    {"send_errors", &PlaneStatistics::send_errors, "Packets that this host could not send"},
}};

constexpr std::array<Figure<DeviceStatistics>, 11> kProcessCounters{{
    {"malformed_packets", &DeviceStatistics::malformed, "Packets that were not MRC or failed the iCRC"},
    {"stray_packets", &DeviceStatistics::stray,
     "Packets for no QP, from the wrong host or outside the window"},
    {"decrypted_packets", &DeviceStatistics::decrypted, "Packets that came encrypted and were accepted"},
    {"unauthentic_packets", &DeviceStatistics::unauthentic,
     "Packets for an encrypted QP that were altered, forged or plain"},
    {"replayed_packets", &DeviceStatistics::replayed, "Encrypted packets that had arrived before"},
    {"duplicate_packets", &DeviceStatistics::duplicates, "Write packets that had arrived before"},
    {"probes", &DeviceStatistics::probes, "Reliability probes sent"},
    {"timeouts", &DeviceStatistics::timeouts, "Times that a QP's retry timer ran out"},
    {"trims_reported", &DeviceStatistics::trims_reported, "Packets sent that peers reported as trimmed"},
    {"evs_retired", &DeviceStatistics::evs_retired, "Times that a QP assumed an EV bad"},
    {"planes_retired", &DeviceStatistics::planes_retired, "Times that a QP assumed a whole plane bad"},
}};

// In the order of engine::EvState.
constexpr std::array<Figure<PathStatistics, uint32_t>, 5> kEvStates{
    {{"good", &PathStatistics::good},
     {"skipped", &PathStatistics::skipped},
     {"assumed_bad", &PathStatistics::assumed_bad},
     {"denied", &PathStatistics::denied},
     {"spare", &PathStatistics::spare}}};
constexpr std::string_view to_string(engine::EvState state) {
  return kEvStates[static_cast<size_t>(state)].name;
}

Json to_json(const Snapshot& snapshot);
Json to_json(const Snapshot::UsedEv& used);
Json to_json(const PathEvent& event);
// These throw BadInput.
Snapshot snapshot_from(const Json& json);
PathEvent event_from(const Json& json);
std::vector<std::string> warnings_from(const Json& json);

// A list of whatever `show` makes of each item.
template <class Items, class Show>
Json json_list(const Items& items, Show show) {
  std::vector<Json> list;
  list.reserve(items.size());
  for (const auto& item : items) list.emplace_back(show(item));
  return list;
}
Json json_list(const std::vector<std::string>& texts);

}  // namespace mrc::control

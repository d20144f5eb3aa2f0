// A controller's stored state, and what processes report over the control channel, which begins with '{'.

#include <fmt/core.h>
#include <isa-l/crc.h>

#include "device/control/messages.hpp"
#include "device/control/profiles.hpp"
#include "device/control/state_file.hpp"
#include "target.hpp"

namespace mrc::fuzz::controller {
namespace {

using namespace control;

std::string with_checksum(std::string_view body) {
  return fmt::format("{}# crc32 {:08x}\n", body,
                     crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(body.data()), body.size()));
}

void check_state(std::string_view text) {
  const std::string name = "state.toml";
  const auto state = accepted<Failure>([&] { return parse_state(text, name); }, name);
  if (!state) return;
  const std::string written = format_state(*state);
  MRC_CHECK(format_state(parse_state(written, name)) == written);

  // What a device and `mrc ctl` go on to do with it.
  MRC_CHECK(state->free_evs() <= kMaxEvs);
  state->closed_ports(8);
  for (const auto& [id, profile] : state->ev_profiles) {
    if (profile.state == ProfileState::online)
      MRC_CHECK(expanded_evs(*state, profile).size() == profile.evs.size());
    for (const ProfileState to : {ProfileState::offline, ProfileState::online, ProfileState::init}) {
      const auto change = [&, number = id] {
        State changed = *state;
        modify(changed, number, EvChange{.state = {to}}, 2);
        return changed;
      };
      if (const auto changed = accepted<Failure>(change)) parse_state(format_state(*changed), name);
    }
  }
  const IpAddress peer{{0xfd, 0x6d}};
  for (const Drain& drain : state->drains)
    for (const PathRule& rule : drain.rules) rule.matches(rule.plane, peer, &peer.bytes);
}

template <class Read>
void check_report(const Json& json, const Read& read) {
  const auto report = accepted([&] { return read(json); });
  if (!report) return;
  const std::string written = to_json(*report).text();
  if (const auto again = accepted([&] { return read(Json::parse(written)); }))
    MRC_CHECK(to_json(*again).text() == written);
}

void test(std::string_view text) {
  if (!text.starts_with('{')) return check_state(with_checksum(text));
  const auto json = accepted([&] { return Json::parse(text); });
  if (!json) return;
  check_report(*json, snapshot_from);
  check_report(*json, event_from);
}

Seeds seeds() {
  Seeds seeds = source_files("tests/device/control", ".toml");
  seeds.push_back(format_state({}));
  const Ev ev = parse_ev("p1/5f00:2:400:801::");
  Snapshot snapshot{.planes = {{}}, .qps = {{}}, .evs = {{1, ev, EvFormat::srv6}}, .warnings = {"none"}};
  snapshot.counters.planes.resize(1);
  seeds.push_back(to_json(snapshot).text());
  seeds.push_back(to_json(PathEvent{.format = EvFormat::srv6, .ev = ev}).text());
  return seeds;
}

}  // namespace
}  // namespace mrc::fuzz::controller

const mrc::fuzz::Target mrc::fuzz::kControl{"control", controller::test, controller::seeds, 3000, true};

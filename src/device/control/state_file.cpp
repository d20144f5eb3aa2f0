#include "device/control/state_file.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <charconv>

#include "base/core/number.hpp"
#include "base/text/json.hpp"
#include "base/text/setting.hpp"
#include "device/control/profiles.hpp"

namespace mrc::control {
namespace {

// Every format begins with such a line, whatever follows it.
constexpr std::string_view kFormatKey = "format = ";
constexpr unsigned kStateFormat = 1;

std::string checksum_line(std::string_view body) {
  return fmt::format("# crc32 {:08x}\n",
                     crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(body.data()), body.size()));
}

template <class Items, class Show>
std::string list_of(const Items& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return '[' + text + ']';
}

template <class Numbers>
std::string list_of(const Numbers& numbers) {
  return list_of(numbers, [](uint32_t number) { return std::to_string(number); });
}

// TOML's integers have a sign, so ids are text.
std::string open_profile(std::string_view table, ProfileId id, ProfileState state) {
  return fmt::format("\n[[{}]]\nid = \"{}\"\nstate = \"{}\"\n", table, id, to_string(state));
}

std::string ev_profile_text(const EvProfile& profile, EvFormat format) {
  const auto ev_text = [&](const Ev& ev) { return '"' + to_string(ev, format) + '"'; };
  const auto field_text = [](const engine::EvField& field) {
    return fmt::format("{{ width = {}, initial = {}, min = {}, max = {}, mask = {} }}", field.width,
                       field.initial, field.min, field.max, field.mask);
  };
  return fmt::format(
      "mode = \"{}\"\nformat = \"{}\"\ncount = {}\nmin_active = {}\nevent_mask = {}\nfields = {}\nevs = {}\n"
      "denied = {}\n",
      to_string(profile.mode), profile.format, profile.count, profile.min_active, profile.event_mask,
      list_of(profile.fields, field_text), list_of(profile.evs, ev_text), list_of(profile.denied, ev_text));
}

std::string cc_profile_text(const CcProfile& profile) {
  std::string text = fmt::format("nscc = {}\n", profile.nscc);
  if (!profile.config) return text;
  text += fmt::format("[cc_profile.config]\ndisable_qa = {}\n", profile.config->disable_qa);
  for (const auto& [key, member] : kNsccIntegers)
    text += fmt::format("{} = {}\n", key, *profile.config.*member);
  for (const auto& [key, member] : kNsccReals)
    text += fmt::format("{} = {:.8e}\n", key, *profile.config.*member);
  return text;
}

std::string drain_text(const Drain& drain) {
  const auto rule_text = [](const PathRule& rule) {
    return fmt::format("{{ plane = {}, peers = \"{}\", peers_length = {}, hops = {} }}", rule.plane,
                       to_string(IpAddress{rule.peers}), rule.peers_length, list_of(rule.hops));
  };
  return fmt::format("\n[[drain]]\nname = {}\nauthor = \"{}\"\nreason = {}\nrules = {}\n",
                     Json(drain.name).text(), to_string(drain.author), Json(drain.reason).text(),
                     list_of(drain.rules, rule_text));
}

ProfileId read_id(const Setting& setting) {
  if (const auto id = to_number<ProfileId>(setting.text())) return *id;
  setting.fail("it is not a profile id");
}

ProfileState read_profile_state(const Setting& table) {
  return table.get("state").choice({"offline", "online"}) == 0 ? ProfileState::offline : ProfileState::online;
}

uint32_t read_word(const Setting& table, std::string_view key, uint32_t most = UINT32_MAX) {
  return table.get(key).integer<uint32_t>(0, most);
}

Ev read_ev(const Setting& setting) {
  const std::string text = setting.text();
  return text == "-" ? Ev{} : setting.blame([&] { return parse_ev(text); });
}

FormatProfile read_format_profile(const Setting& table) {
  FormatProfile profile{read_profile_state(table),
                        {static_cast<EvFormat>(table.get("mode").choice({"udp", "structured", "srv6"}))}};
  for (const Setting& width : table.all("widths"))
    profile.layout.widths.push_back(width.integer<uint32_t>(1, kMaxEvWidth));
  return profile;
}

EvProfile read_ev_profile(const Setting& table) {
  EvProfile profile{.state = read_profile_state(table),
                    .mode = static_cast<EvMode>(table.get("mode").choice({"auto", "explicit", "generated"})),
                    .format = read_id(table.get("format")),
                    .count = read_word(table, "count", kMaxEvsInProfile),
                    .min_active = read_word(table, "min_active", kMaxEvsInProfile),
                    .event_mask = read_word(table, "event_mask")};
  for (const Setting& field : table.all("fields")) {
    profile.fields.push_back({read_word(field, "width"), read_word(field, "initial"), read_word(field, "min"),
                              read_word(field, "max"), read_word(field, "mask")});
  }
  for (const Setting& ev : table.all("evs")) profile.evs.push_back(read_ev(ev));
  for (const Setting& ev : table.all("denied")) profile.denied.insert(read_ev(ev));
  if (!profile.evs.empty() && profile.evs.size() != profile.count)
    table.fail("its count and its EVs disagree");
  return profile;
}

CcProfile read_cc_profile(const Setting& table) {
  CcProfile profile{read_profile_state(table), table.get("nscc").boolean()};
  const std::optional<Setting> values = table.find("config");
  if (!values) return profile;
  NsccConfig config{.disable_qa = values->get("disable_qa").boolean()};
  for (const auto& [key, member] : kNsccIntegers) config.*member = read_word(*values, key);
  for (const auto& [key, member] : kNsccReals) config.*member = static_cast<float>(values->get(key).number());
  check_nscc(config);
  profile.config = config;
  return profile;
}

PathRule read_rule(const Setting& table) {
  const std::optional<IpAddress> peers = parse_ip_address(table.get("peers").text());
  if (!peers) table.get("peers").fail("it is not an address");
  PathRule rule{.plane = table.get("plane").integer<uint8_t>(0, UINT8_MAX),
                .peers = peers->bytes,
                .peers_length = table.get("peers_length").integer<uint8_t>(0, UINT8_MAX)};
  for (const Setting& hop : table.all("hops")) rule.hops.push_back(hop.integer<wire::Usid>(0, UINT16_MAX));
  return rule;
}

// The checksum vouches only against accidents, and the rest of the device counts on these.
void check_profiles(const State& state) {
  const EvProfile& usual = state.ev_profiles.at(kDefaultProfile);
  if (state.formats.contains(kDefaultProfile) || state.cc_profiles.contains(kDefaultProfile) ||
      usual.state != ProfileState::online || usual.mode != EvMode::automatic ||
      usual.format != kDefaultProfile || usual.count != 0)
    throw Error("it changes a default profile");
  size_t evs = 0;
  for (const auto& [id, profile] : state.ev_profiles) {
    if (profile.state == ProfileState::online) check_online(state, profile);
    evs += profile.count;
  }
  if (std::max({state.formats.size(), state.cc_profiles.size(), state.ev_profiles.size() - 1}) >
          kMaxProfiles ||
      evs > kMaxEvs)
    throw Error("it has more profiles or EVs than a device can");
}

State read_state(const Setting& file) {
  constexpr uint8_t kLastDscp = 63;
  State state{.disabled_ports = read_word(file, "disabled_ports")};
  if (const auto dscps = file.find("trim_dscps")) {
    state.trim_dscps = {dscps->get("in_fabric").integer<uint8_t>(0, kLastDscp),
                        dscps->get("last_hop").integer<uint8_t>(0, kLastDscp)};
  }
  for (const Setting& table : file.all("format_profile"))
    state.formats[read_id(table.get("id"))] = read_format_profile(table);
  for (const Setting& table : file.all("ev_profile"))
    state.ev_profiles[read_id(table.get("id"))] = read_ev_profile(table);
  for (const Setting& table : file.all("cc_profile"))
    state.cc_profiles[read_id(table.get("id"))] = read_cc_profile(table);
  check_profiles(state);
  for (const Setting& table : file.all("drain")) {
    Drain drain{.name = table.get("name").text(),
                .author = static_cast<Drain::Author>(table.get("author").choice({"operator", "mapper"})),
                .reason = table.get("reason").text()};
    for (const Setting& rule : table.all("rules")) drain.rules.push_back(read_rule(rule));
    state.drain(std::move(drain));
  }
  return state;
}

}  // namespace

std::string format_state(const State& state) {
  std::string text = fmt::format("{}{}\n# Change this with 'mrc ctl': an edit would fail the checksum.\n",
                                 kFormatKey, kStateFormat);
  text += fmt::format("disabled_ports = {}\n", state.disabled_ports);
  if (state.trim_dscps) {
    text += fmt::format("trim_dscps = {{ in_fabric = {}, last_hop = {} }}\n", state.trim_dscps->in_fabric,
                        state.trim_dscps->last_hop);
  }
  for (const auto& [id, profile] : state.formats) {
    text += open_profile("format_profile", id, profile.state) + fmt::format("mode = \"{}\"\nwidths = {}\n",
                                                                            to_string(profile.layout.format),
                                                                            list_of(profile.layout.widths));
  }
  for (const auto& [id, profile] : state.ev_profiles) {
    text += open_profile("ev_profile", id, profile.state) +
            ev_profile_text(profile, format_of(state, profile, EvFormat::ecmp));
  }
  for (const auto& [id, profile] : state.cc_profiles)
    text += open_profile("cc_profile", id, profile.state) + cc_profile_text(profile);
  for (const Drain& drain : state.drains) text += drain_text(drain);
  return text + checksum_line(text);
}

State parse_state(std::string_view text, const std::string& file_name) {
  unsigned format = 0;
  if (text.starts_with(kFormatKey))
    std::from_chars(text.data() + kFormatKey.size(), text.data() + text.size(), format);
  if (format > kStateFormat) {
    throw Failure(EIO, fmt::format("{} has format {}, and this version of SoftMRC reads format {}", file_name,
                                   format, kStateFormat));
  }
  try {
    const std::string_view body =
        text.substr(0, text.size() - std::min(text.size(), checksum_line("").size()));
    if (format == 0 || text.substr(body.size()) != checksum_line(body)) throw Error("its checksum is wrong");
    return read_state(Setting::parse(body, "line"));
  } catch (const Error& error) {
    throw Failure(EIO,
                  fmt::format("{} is damaged ({}); 'mrc ctl reset' puts it aside", file_name, error.what()));
  }
}

}  // namespace mrc::control

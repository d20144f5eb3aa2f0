#pragma once

// All that a controller can set on a device, as a value.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/control/ev.hpp"
#include "device/control/failure.hpp"
#include "protocol/wire/usid.hpp"

namespace mrc::control {

using engine::PortMask;
using ProfileId = uint64_t;

// Of each kind there is a profile 0, which is always online and stands for what the link does unaided.
constexpr ProfileId kDefaultProfile = 0;
constexpr size_t kMaxProfiles = 256;  // of each kind
constexpr uint32_t kMaxEvsInProfile = 512;
constexpr uint32_t kMaxEvs = 16384;  // in all profiles together
constexpr uint32_t kMaxEvWidth = 256;
constexpr size_t kMaxFields = 32;
constexpr size_t kMaxDrains = 4096;
constexpr std::string_view kNscc = "uet-1.0-nscc";

// A profile in INIT is one that does not exist.
enum class ProfileState : uint8_t { init, offline, online };
enum class EvMode : uint8_t { automatic, listed, generated };

std::string_view to_string(ProfileState state);
std::string_view to_string(EvMode mode);  // auto, explicit, generated

struct FormatProfile {
  ProfileState state = ProfileState::init;
  engine::EvLayout layout;
};

struct EvProfile {
  // Bits of `event_mask`.
  static constexpr uint32_t kReportGood = 1;
  static constexpr uint32_t kReportAssumedBad = 2;

  ProfileState state = ProfileState::init;
  EvMode mode = EvMode::automatic;
  ProfileId format = kDefaultProfile;
  uint32_t count = 0;
  uint32_t min_active = 0;  // 0 leaves it to the engine
  uint32_t event_mask = 0;
  // An explicit profile that has fields holds compact EVs, which they expand.
  std::vector<engine::EvField> fields;
  // Empty where each process finds its own: in automatic profiles of the default format or of SRv6.
  std::vector<Ev> evs;
  std::set<Ev> denied;
};

// Times are in ns and sizes in bytes. `base_rtt` and `max_cwnd` are needed, and a 0 elsewhere takes the
// standard's default for such a path.
struct NsccConfig {
  uint32_t base_rtt = 0;
  uint32_t max_cwnd = 0;
  uint32_t target_delay = 0;
  uint32_t adjust_bytes_threshold = 0;
  uint32_t adjust_period_threshold = 0;
  uint32_t qa_threshold = 0;
  uint32_t qa_gate = 0;
  float eta = 0;
  float fi = 0;
  float fi_scale = 0;
  float gamma = 0;
  float max_md_jump = 0;
  bool disable_qa = false;
};

// The numbers above, by the names that files and commands use.
constexpr std::array<std::pair<std::string_view, uint32_t NsccConfig::*>, 7> kNsccIntegers{
    {{"base_rtt", &NsccConfig::base_rtt},
     {"max_cwnd", &NsccConfig::max_cwnd},
     {"target_delay", &NsccConfig::target_delay},
     {"adjust_bytes_threshold", &NsccConfig::adjust_bytes_threshold},
     {"adjust_period_threshold", &NsccConfig::adjust_period_threshold},
     {"qa_threshold", &NsccConfig::qa_threshold},
     {"qa_gate", &NsccConfig::qa_gate}}};
constexpr std::array<std::pair<std::string_view, float NsccConfig::*>, 5> kNsccReals{
    {{"eta", &NsccConfig::eta},
     {"fi", &NsccConfig::fi},
     {"fi_scale", &NsccConfig::fi_scale},
     {"gamma", &NsccConfig::gamma},
     {"max_md_jump", &NsccConfig::max_md_jump}}};

struct CcProfile {
  ProfileState state = ProfileState::init;
  bool nscc = true;  // otherwise congestion control is off
  std::optional<NsccConfig> config;
};

// Paths of one plane. Each part that is given narrows it, and with neither it is this device's own port.
struct PathRule {
  uint8_t plane = 0;
  Ipv6Bytes peers{};  // a prefix of their addresses on plane 0
  uint8_t peers_length = 0;
  std::vector<wire::Usid> hops;  // in a row, anywhere in an outer destination

  bool is_whole_port() const { return peers_length == 0 && hops.empty(); }
  // `destination` is null where packets carry no route.
  bool matches(unsigned path_plane, const IpAddress& peer, const Ipv6Bytes* destination) const;
  bool operator==(const PathRule&) const = default;
};

// A part of the fabric that the device keeps off. Each author lifts only its own.
struct Drain {
  enum class Author : uint8_t { administrator, mapper };

  std::string name;  // "p0.spine3"
  Author author = Author::administrator;
  std::string reason;
  std::vector<PathRule> rules;

  bool operator==(const Drain&) const = default;
};
std::string_view to_string(Drain::Author author);  // operator, mapper

// In place of those of the route file.
struct TrimDscps {
  uint8_t in_fabric = 0;
  uint8_t last_hop = 0;
};

struct State {
  PortMask disabled_ports = 0;  // bit N is plane N
  std::map<ProfileId, FormatProfile> formats;
  std::map<ProfileId, EvProfile> ev_profiles{{kDefaultProfile, {.state = ProfileState::online}}};
  std::map<ProfileId, CcProfile> cc_profiles;
  std::vector<Drain> drains;
  std::optional<TrimDscps> trim_dscps;

  // Those that are disabled or drained, bar drains that would leave none of `ports`. They read as down.
  PortMask closed_ports(unsigned ports) const;
  uint32_t free_evs() const;

  // Replaces the author's drain of that name, if any. Throws Failure: EINVAL, ENOSPC.
  void drain(Drain drain);
  // Returns whether there was one.
  bool undrain(std::string_view name, Drain::Author author);
};

}  // namespace mrc::control

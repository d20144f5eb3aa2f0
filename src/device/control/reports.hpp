#pragma once

// What a process on a device tells those who watch it.

#include <string>
#include <vector>

#include "device/control/state.hpp"
#include "softmrc/statistics.hpp"

namespace mrc::control {

// Rates follow from two of these.
struct Snapshot {
  // Summed over the QPs that send.
  struct Plane {
    bool closed = false;  // by the controller
    PathStatistics evs;
  };
  struct Qp {
    uint32_t number = 0;
    std::string peer;  // its address on plane 0
    ProfileId ev_profile = kDefaultProfile;
    bool failed = false;
    uint64_t acknowledged_bytes = 0;
    uint64_t received_bytes = 0;
    uint64_t retransmitted = 0;
    uint64_t window_bytes = 0;
    Duration round_trip{};
  };
  // As some QP of the process sees it. It is assumed bad if any of them thinks so.
  struct UsedEv {
    ProfileId profile = kDefaultProfile;
    Ev ev;
    EvFormat format = EvFormat::ecmp;
    engine::EvState state = engine::EvState::good;  // or assumed_bad, or denied
  };
  static constexpr size_t kMaxQpsListed = 64;

  int process = 0;
  std::string program;
  std::string device;  // its address on plane 0
  uint16_t udp_port = 0;
  Time taken{};  // on the monotonic clock
  DeviceStatistics counters;
  std::vector<Plane> planes;
  uint32_t qp_count = 0;
  uint32_t failed_qps = 0;
  uint64_t window_bytes = 0;  // of all QPs
  Duration mean_round_trip{};
  Duration longest_round_trip{};
  std::vector<Qp> qps;                // those that have moved most
  std::vector<UsedEv> evs;            // only when asked for
  std::vector<std::string> warnings;  // what the process cannot do of the device's state
};

// A QP has taken a path out of use, or back.
struct PathEvent {
  Duration unix_time{};
  int process = 0;
  uint32_t qp = 0;
  std::string peer;
  ProfileId profile = kDefaultProfile;
  EvFormat format = EvFormat::ecmp;
  Ev ev;
  bool whole_plane = false;  // then `ev` has only its plane
  Ipv6Bytes destination{};   // under SRv6, the outer one
  bool good = false;         // or else assumed bad
  uint32_t dropped = 0;      // events that were lost just before this one
};

}  // namespace mrc::control

#pragma once

// What commands ask of a running lab, and what it answers. Each message is one line of JSON.

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/time.hpp"
#include "tools/lab/fabric_status.hpp"
#include "tools/lab/host_view.hpp"

namespace mrc::lab {

// Names and amounts travel as the user wrote them, since only the lab knows its fabric.
struct Request {
  enum class Verb : uint8_t { status, fault, heal, routes, enter, down };

  Verb verb = Verb::status;
  std::string where;
  std::string kind;
  std::string amount;   // as for fabric::parse_fault
  Duration lasting{};   // zero: until healed
  Duration down_for{};  // of a flap; zero: half its period
};

struct FaultStatus {
  std::string where;
  std::string kind;
  std::string description;  // "p1.leaf2-spine7 loss 5%"
  Duration remaining = kNever;
};

struct HostStatus {
  std::string name;
  std::vector<std::string> addresses;  // one for each plane
  std::vector<bool> carrier;
};

struct NamedCounters {
  std::string where;
  ElementCounters counters;
};

struct CaptureStatus {
  std::string path;  // empty without a capture
  uint64_t packets = 0;
  uint64_t limit = 0;
  std::string error;
};

struct LabStatus {
  std::string name;
  std::string file;
  std::string link;  // "veth" or "memory"
  std::string forwarding;
  int process = 0;
  Duration uptime{};
  uint32_t planes = 0;
  uint32_t leaves = 0;  // in each plane
  uint32_t spines = 0;
  uint32_t cores = 0;
  double link_rate = 0;  // 0 for unshaped links
  std::vector<HostStatus> hosts;
  std::vector<FaultStatus> faults;
  NamedCounters total;               // of the element asked about
  std::vector<NamedCounters> parts;  // the fabric's planes, a plane's switches, or else links
  CaptureStatus capture;
  std::string state_folder;
};

// The request's verb says which members are filled in.
struct Reply {
  std::string error;
  bool bad_input = false;
  LabStatus status;
  std::vector<FaultStatus> changed;  // injected or healed
  HostEntry entry;

  static Reply failure(const std::exception& error);
  // Throws what `failure` was given, if anything.
  void check() const;
};

std::string encode(const Request& request);
std::string encode(const Reply& reply);
// These throw Error.
Request decode_request(const std::string& line);
Reply decode_reply(const std::string& line);

}  // namespace mrc::lab

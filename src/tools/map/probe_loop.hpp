#pragma once

// Runs the mapper in real time, with an agent on each NIC of a site.

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fabric/mapper/mapper.hpp"
#include "tools/map/site.hpp"

namespace mrc::map {

struct Orders {
  // A check gives every link the whole budget. A watch does so at first, and then only where it has doubts.
  bool watch = false;
  bool deny = false;
  std::optional<Duration> duration;  // by default a check lasts until it is sure, and a watch for good
  std::optional<Duration> interval;  // between a watch's routine probes of a link
  Duration timeout = 500ms;
  Duration hold = 1s;
  double budget = 0.001;
  const std::atomic<bool>* interrupted = nullptr;
  std::function<void(const std::string&)> say;  // each change, as it happens
};

struct Findings {
  std::vector<mapper::Suspect> suspects;  // likeliest first
  std::vector<mapper::Suspect> lifted;
  std::vector<fabric::Element> doubts;
  std::vector<std::string> denied;
  mapper::Totals totals;
  mapper::Hearing least_heard;
  uint64_t links_covered = 0;
  uint64_t rounds_needed = 0;  // before silence means anything
  Duration round_time{};
  Duration elapsed{};
  bool interrupted = false;

  // Why a job should not start, or nothing.
  std::string objection() const;
};

// Throws BadInput or Error.
Findings probe_fabric(Site& site, const Orders& orders);

}  // namespace mrc::map

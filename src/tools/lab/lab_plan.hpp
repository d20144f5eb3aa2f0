#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fabric/config.hpp"
#include "host/frames/node_routes.hpp"

namespace mrc::lab {

constexpr uint32_t kMaxVethHosts = 64;
constexpr uint32_t kMaxVeths = 512;  // hosts x planes
constexpr uint32_t kMaxMemoryHosts = 256;

// What a lab runs from in place of the address plan.
struct LabTables {
  std::vector<fabric::SwitchTable> switches;  // by switch number
  std::vector<host::NodeRoutes> nodes;
};

struct LabOptions {
  enum class Link : uint8_t { veth, memory };

  std::string name;
  std::string file;
  Link link = Link::veth;
  std::string capture_path;
  uint64_t capture_limit = 100'000;
  bool foreground = false;                 // the lab ends with the process that started it
  std::function<LabTables()> read_tables;  // optional; called once the fabric is known to fit
};

// All that a lab needs to start, read and checked.
struct LabPlan {
  // Throws BadInput.
  static LabPlan read(LabOptions options);

  LabOptions options;  // with absolute paths
  fabric::FabricConfig config;
  uint64_t seed = 1;
  std::string scenario;  // its text
  LabTables tables;      // may be empty
};

}  // namespace mrc::lab

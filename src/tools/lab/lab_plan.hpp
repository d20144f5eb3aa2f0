#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabric/model/config.hpp"
#include "fabric/routes/node_routes.hpp"

namespace mrc::lab {

constexpr uint32_t kMaxVethHosts = 64;
constexpr uint32_t kMaxVeths = 512;  // hosts x planes
constexpr uint32_t kMaxMemoryHosts = 256;

// What a lab runs from in place of the address plan.
struct LabTables {
  std::vector<fabric::SwitchTable> switches;  // by switch number
  std::vector<fabric::NodeRoutes> nodes;
};

struct LabOptions {
  enum class Link : uint8_t { veth, memory };

  std::string name;
  std::string file;  // a scenario, or an exported folder whose tables and route files the lab runs from
  Link link = Link::veth;
  std::string capture_path;
  uint64_t capture_limit = 100'000;
  bool foreground = false;  // the lab ends with the process that started it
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

#pragma once

#include <cstdint>
#include <string>

#include "fabric/config.hpp"

namespace mrc::lab {

constexpr uint32_t kMaxVethHosts = 64;
constexpr uint32_t kMaxVeths = 512;  // hosts x planes
constexpr uint32_t kMaxMemoryHosts = 256;

struct LabOptions {
  enum class Link : uint8_t { veth, memory };

  std::string name;
  std::string file;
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
};

}  // namespace mrc::lab

#pragma once

// The folder that a fabric is exported to.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "fabric/model/config.hpp"
#include "fabric/model/switch_table.hpp"
#include "fabric/routes/node_routes.hpp"

namespace mrc::plan {

enum class Dialect : uint8_t { linux_batch, sonic };

// Told often how far a long task has come. It may throw to end the task.
using Progress = std::function<void(std::string_view step, uint64_t done, uint64_t total)>;

struct Layout {
  std::filesystem::path root;

  std::filesystem::path scenario() const { return root / "scenario.toml"; }
  std::filesystem::path cabling() const { return root / "cabling.csv"; }
  std::filesystem::path usids() const { return root / "usids.csv"; }
  std::filesystem::path nodes() const { return root / "nodes"; }
  std::filesystem::path node(uint32_t nic) const;
  std::filesystem::path tables(Dialect dialect) const;
  std::filesystem::path table(Dialect dialect, fabric::Node node) const;
};

// A fabric's tables and routes: those in an exported folder, or for a scenario file the address plan's.
// Files are read when asked for. Everything throws BadInput with the file and the cause.
class Configuration {
 public:
  static Configuration exported(const std::filesystem::path& folder);
  static Configuration at(const std::filesystem::path& folder_or_scenario);

  const fabric::FabricConfig& config() const { return config_; }
  const fabric::Topology& topology() const { return config_.topology; }
  const Layout& layout() const { return layout_; }
  // Those that the folder has, Linux first. It has at least one.
  const std::vector<Dialect>& dialects() const { return dialects_; }

  fabric::SwitchTable table(fabric::Node node) const;
  fabric::SwitchTable table(fabric::Node node, Dialect dialect) const;
  fabric::NodeRoutes routes(uint32_t nic) const;

 private:
  explicit Configuration(const Setting& scenario);

  fabric::FabricConfig config_;
  uint64_t seed_ = 1;
  Layout layout_;
  std::vector<Dialect> dialects_;
};

}  // namespace mrc::plan

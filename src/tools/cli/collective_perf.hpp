#pragma once

// `mrc perf --collective`.

#include "tools/cli/command.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/perf/collectives.hpp"

namespace mrc::cli {

class CollectivePerf {
 public:
  // What the options that it shares with the rest of `mrc perf` say.
  struct Shared {
    std::optional<uint64_t> size;
    bool sweep = false;
    Duration timeout{};
  };

  void declare(Options& options);
  // Throws BadInput if only its other options were given.
  bool is_wanted() const;
  Exit run(const Shared& shared, const DeviceFlags& flags, const Output& output);

 private:
  std::string_view name_;
  std::string stray_option_;
  bool has_reduction_ = false;
  bool has_root_ = false;
  perf::CollectivePlan plan_;
};

}  // namespace mrc::cli

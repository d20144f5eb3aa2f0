#pragma once

#include <optional>

#include "tools/cli/device_flags.hpp"
#include "tools/ctl/targets.hpp"

namespace mrc::cli {

// The flags that say which running devices a command is about.
class TargetFlags {
 public:
  void declare(Options& options);
  void declare_device(Options& options);
  void declare_fabric(Options& options);

  // The hosts of a lab, or else one device, which is 127.0.0.1 if nothing names another.
  std::vector<ctl::Target> targets() const;
  bool names_nothing() const { return lab_.empty() && !flags_.named_device(); }
  DeviceOptions device() const { return flags_.named_device().value_or(DeviceOptions{}); }
  // The same, but every device of this host if nothing names one.
  std::function<std::vector<control::Store>()> watched() const;
  std::optional<fabric::FabricConfig> fabric() const;

 private:
  std::filesystem::path lab_folder() const;

  DeviceFlags flags_;
  std::string lab_;
  std::string fabric_;
};

}  // namespace mrc::cli

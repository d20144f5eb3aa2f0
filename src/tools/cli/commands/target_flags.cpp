#include "tools/cli/commands/target_flags.hpp"

#include <cstdlib>

#include "tools/lab/lab_client.hpp"
#include "tools/lab/state_folder.hpp"

namespace mrc::cli {

void TargetFlags::declare(Options& options) {
  declare_device(options);
  options.path("--lab", "NAME", "Every host of this lab, whose name is 'default' unless it was given another",
               lab_);
}

void TargetFlags::declare_device(Options& options) {
  options.section("Device");
  options.list("--planes", "A,B,...", "The device's address or interface on each plane (default: MRC_PLANES)",
               flags_.device.planes);
  options.path("--routes", "FILE", "Or its route file (default: MRC_ROUTES)", flags_.device.routes);
}

void TargetFlags::declare_fabric(Options& options) {
  options.path("--fabric", "FILE",
               "A scenario whose [fabric] gives the names (default: the lab's, or MRC_FABRIC)", fabric_);
}

std::filesystem::path TargetFlags::lab_folder() const {
  if (!flags_.device.planes.empty() || !flags_.device.routes.empty() || !fabric_.empty())
    throw BadInput(
        "a lab knows its devices and its fabric: give --lab without --planes, --routes or --fabric");
  lab::check_lab_name(lab_);
  if (!lab::call_lab(lab_))
    throw Error("no lab '" + lab_ + "' is running; 'mrc lab list' shows those that are");
  return lab::LabClient(lab_).status().state_folder;
}

std::vector<ctl::Target> TargetFlags::targets() const {
  if (lab_.empty()) return {device::describe_device(device())};
  const std::filesystem::path folder = lab_folder();
  return ctl::all_nics(fabric::read_fabric_file(lab::StateFolder::fabric_file(folder)), folder);
}

std::function<std::vector<control::Store>()> TargetFlags::watched() const {
  if (!lab_.empty()) return [folder = lab_folder()] { return control::Store::all(folder); };
  if (names_nothing()) return [] { return control::Store::all(); };
  return [store = device::describe_device(device()).store] { return std::vector{store}; };
}

std::optional<fabric::FabricConfig> TargetFlags::fabric() const {
  if (!lab_.empty()) return fabric::read_fabric_file(lab::StateFolder::fabric_file(lab_folder()));
  const char* const inherited = std::getenv("MRC_FABRIC");
  const std::string file = fabric_.empty() && inherited != nullptr ? inherited : fabric_;
  if (file.empty()) return std::nullopt;
  return fabric::read_fabric_file(file);
}

}  // namespace mrc::cli

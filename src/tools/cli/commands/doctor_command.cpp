#include <fmt/core.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/doctor/doctor.hpp"

namespace mrc::cli {
namespace {

class DoctorCommand : public Command {
 public:
  void declare(Options& options) override {
    flags_.declare(options);
    options.footer(
        "It sends nothing and changes nothing. The status is 1 for a problem, and 0 for advice alone.");
  }

  Exit run(const Output& output) override {
    DeviceOptions device = flags_.named_device().value_or(flags_.device);
    if (device.planes.empty()) device.planes = DeviceOptions{}.planes;
    std::string text;
    std::vector<Json> checks;
    bool usable = true;
    for (const doctor::Finding& finding : doctor::examine(device, flags_.connection.mtu)) {
      usable = usable && finding.verdict != doctor::Finding::Verdict::problem;
      text += fmt::format("{:<9}{:<13}{}\n", to_string(finding.verdict), finding.check, finding.detail);
      if (!finding.remedy.empty()) text += fmt::format("{:<22}try: {}\n", "", finding.remedy);
      checks.push_back(Json::object({{"check", finding.check},
                                     {"verdict", to_string(finding.verdict)},
                                     {"detail", finding.detail},
                                     {"remedy", finding.remedy.empty() ? Json() : Json(finding.remedy)}}));
    }
    output.result(text, Json::object({{"ok", usable}, {"checks", checks}}));
    return usable ? Exit::done : Exit::failed;
  }

 private:
  DeviceFlags flags_;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace mrc::cli

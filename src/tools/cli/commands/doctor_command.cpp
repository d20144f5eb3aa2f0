#include "tools/cli/commands/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/doctor/report.hpp"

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
    const doctor::Report report = report_on(doctor::examine(device, flags_.connection.mtu));
    output.result(report.text, report.json);
    return report.usable ? Exit::done : Exit::failed;
  }

 private:
  DeviceFlags flags_;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace mrc::cli

// The members of `mrc ctl` that look at paths: events, probes and port status.

#include <fmt/core.h>

#include "base/os/clock.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/text/words.hpp"
#include "fabric/model/address_plan.hpp"
#include "fabric/model/element.hpp"
#include "tools/cli/commands/ctl_command.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/ctl/probes.hpp"
#include "tools/watch/event_log.hpp"

namespace mrc::cli {
namespace {

class CtlEvents : public CtlCommand {
  void declare(Options& options) override {
    options.path("--log", "FILE", "Append JSON lines to this file, and print nothing", log_);
    options.number("--count", "Stop after this many events", most_, 1, UINT64_MAX);
    options.duration("--for", "Stop after this long", span_);
    flags_.declare(options);
    options.footer("It runs until Ctrl-C. With --json it prints one object a line.");
  }

  Exit control(const Output& output) override {
    if (!log_.empty() && !append("")) throw BadInput(system_failure("opening " + log_).what());
    watch::EventLog events(flags_.targets());
    const DeferredInterruption interruption;
    output.note("watching");
    const Time start = monotonic_now();
    for (uint64_t seen = 0; seen < most_ && !interruption.flag();) {
      const Duration left = span_ - (monotonic_now() - start);
      if (left <= 0s) break;
      const std::optional<ctl::View> event = events.next(std::min<Duration>(left, 1s));
      if (!event) continue;
      const std::string line = event->json.text() + '\n';
      if (!(log_.empty() ? put(stdout, output.json() ? line : event->text) : append(line)))
        throw system_failure("writing " + (log_.empty() ? "an event" : log_));
      ++seen;
    }
    return Exit::done;
  }

  // It is opened for each line, so it can be rotated.
  bool append(std::string_view line) const {
    std::FILE* const file = std::fopen(log_.c_str(), "ae");
    if (file == nullptr) return false;
    const bool written = put(file, line);
    return std::fclose(file) == 0 && written;
  }

  std::string log_;
  uint64_t most_ = UINT64_MAX;
  Duration span_ = kNever;
};

template <wire::EndpointOp kOp>
class CtlEndpoint : public CtlCommand {
  void declare(Options& options) override {
    options.positional("PEER", "Its address on plane 0, or a name such as nic7", peer_);
    if (kOp == wire::EndpointOp::port_status)
      options.list("--up", "p0,p1,...", "The ports to report as up", up_);
    options.list("--evs", "A,B,...", "The EVs to send on (default: some on every plane)", plan_.evs);
    options.number("--udp-port", "That of the peer's process (default: 4971, the first to start)",
                   plan_.udp_port, 1, UINT16_MAX);
    options.number("--dscp", fmt::format("Of the requests (default: {})", plan_.dscp), plan_.dscp, 0, 63);
    options.duration("--timeout", "How long to wait for answers (default: 1s)", plan_.timeout);
    flags_.declare_device(options);
    flags_.declare_fabric(options);
  }

  Exit control(const Output& output) override {
    if (kOp == wire::EndpointOp::port_status && up_.empty())
      throw BadInput("name the ports that are up: --up p0,p1");
    plan_.device = flags_.device();
    plan_.peer = peer_address();
    for (const std::string& port : up_)
      plan_.ports_up |= engine::port_bit(ctl::parse_plane(port, device::describe_device(plan_.device).ports));
    const ctl::ProbeResult result = ctl::send_probes(plan_);
    // One copy of an update is enough.
    const bool ok =
        kOp == wire::EndpointOp::port_status ? result.answered != 0 : result.answered == result.sent;
    if (result.answered == 0)
      output.note("a device answers only while a process has it open on that UDP port");
    output.result(result.view.text, Json::object({{"ok", ok}}).with(result.view.json));
    return ok ? Exit::done : Exit::failed;
  }

  IpAddress peer_address() const {
    if (const std::optional<IpAddress> address = parse_ip_address(peer_)) return *address;
    const std::optional<fabric::FabricConfig> fabric = flags_.fabric();
    if (!fabric)
      throw BadInput(fmt::format("'{}' is not an address, and a name needs --fabric", printable_name(peer_)));
    return nic_address(fabric->topology, parse_nic(peer_, fabric->topology), 0);
  }

  std::string peer_;
  std::vector<std::string> up_;
  ctl::ProbePlan plan_{
      .op = kOp,
      .dscp = kOp == wire::EndpointOp::port_status ? wire::DscpMap{}.control : wire::DscpMap{}.no_trim};
};

}  // namespace

std::vector<CommandEntry> ctl_path_commands() {
  return {{"ctl events", "Follow paths as QPs give them up and take them back", make_command<CtlEvents>},
          {"ctl probe", "Measure the round trip to a peer on each path",
           make_command<CtlEndpoint<wire::EndpointOp::ev_probe>>},
          {"ctl port-status", "Tell a peer which of this device's ports are up",
           make_command<CtlEndpoint<wire::EndpointOp::port_status>>}};
}

}  // namespace mrc::cli

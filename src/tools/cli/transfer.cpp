#include "tools/cli/transfer.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "base/core/units.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_display.hpp"
#include "tools/transfer/report.hpp"

namespace mrc::cli {
namespace {

Duration parse_timeout(const std::string& text) {
  const Duration timeout = parse_duration(text);
  if (timeout < 100ms || timeout > 24h) throw BadInput(fmt::format("'{}' is not from 100ms to 24h", text));
  return timeout;
}

}  // namespace

void Transfer::declare(Options& options) {
  options.add("--timeout", "TIME", "Give up on a peer that is silent this long (default: 10s)",
              [this](const std::string& text) { timeout_ = parse_timeout(text); });
  options.flag("-q,--quiet", "No progress and no closing table", quiet_);
  flags_.declare(options);
}

void Transfer::hide_progress_if_terminal(int data_descriptor) {
  data_on_terminal_ = isatty(data_descriptor) == 1;
}

void Transfer::run(std::string_view verb, const Meet& meet, const Move& move, const Output& output) const {
  // Planes that were named are opened first, so that a wrong one is refused before anybody waits.
  std::optional<Device> device;
  if (const auto named = flags_.named_device()) {
    device.emplace(*named);
  } else {
    try_device(flags_.device);
  }
  Rendezvous rendezvous = meet({.timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout_)});
  if (!device) device.emplace(device_towards(rendezvous));

  const DeferredInterruption interruption;
  ProgressDisplay display;
  TransferProgress progress;
  transfer::Options options{
      .connection = flags_.connection, .timeout = timeout_, .interrupted = &interruption.flag()};
  if (display.on_terminal() && !quiet_ && !data_on_terminal_) {
    options.on_progress = [&](const transfer::Progress& now) { display.show_line(progress.line(now)); };
  }
  const transfer::Summary summary = move(*device, std::move(rendezvous), options);
  display.clear();
  output.result(quiet_ ? "" : transfer_text(verb, summary), transfer_json(summary));
}

Device Transfer::device_towards(Rendezvous& rendezvous) const {
  DeviceOptions options = flags_.device;
  options.planes = {rendezvous.local_address()};
  try {
    return Device(options);
  } catch (const Error& error) {
    rendezvous.refuse(error.what());
    throw;
  }
}

}  // namespace mrc::cli

#include "cli/demo_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/plane_report.hpp"
#include "cli/table.hpp"
#include "cli/transfer_report.hpp"

namespace mrc::cli {
namespace {

using namespace stream::demo;

constexpr double kBarWidth = 30;
constexpr Duration kLineInterval = 500ms;
constexpr std::array<const char*, 3> kPhaseNames{"healthy", "cut", "healed"};

double total_rate(const View& view) {
  double total = 0;
  for (const PlaneView& plane : view.planes) total += plane.bits_per_second;
  return total;
}

double milliseconds(Duration span) { return to_seconds(span) * 1e3; }

}  // namespace

std::string demo_introduction() {
  return fmt::format(
      "One MRC connection carries a stream over {} planes while one of them fails.\n"
      "  Real:      the bytes, the MRC packets, the kernel's UDP sockets, the repair.\n"
      "  Injected:  the fault. For a while both ends discard all that arrives on p{}.\n"
      "  The planes are loopback addresses, so this machine's CPUs set the rate.\n\n",
      kPlanes, kCutPlane);
}

void DemoProgress::show(const View& view) {
  if (display_.on_terminal()) {
    announce(view);
    draw(view);
  } else {
    log(view);  // first, because its rates are from before the change
    announce(view);
  }
}

void DemoProgress::announce(const View& view) {
  if (view.phase == phase_) return;
  phase_ = view.phase;
  display_.clear();
  put(stderr, fmt::format("{:4.1f} s  p{} is {}, and neither end is told\n", to_seconds(view.elapsed),
                          kCutPlane, kPhaseNames[static_cast<size_t>(phase_)]));
}

void DemoProgress::draw(const View& view) {
  for (const PlaneView& plane : view.planes) full_scale_ = std::max(full_scale_, plane.bits_per_second);
  std::vector<std::string> lines{fmt::format("{:4.1f} s  {} delivered, {}", to_seconds(view.elapsed),
                                             format_size(view.bytes), format_rate(total_rate(view)))};
  for (size_t index = 0; index < view.planes.size(); ++index) {
    const auto& [rate, paths] = view.planes[index];
    const std::string bar(std::lround(kBarWidth * rate / full_scale_), '#');
    lines.push_back(
        fmt::format("    p{}  {:<{}} {:>10}  {:2} paths{}", index, bar, std::lround(kBarWidth),
                    format_rate(rate), paths.good + paths.skipped,
                    paths.assumed_bad > 0 ? fmt::format(", {} assumed bad", paths.assumed_bad) : ""));
  }
  display_.show(lines);
}

void DemoProgress::log(const View& view) {
  if (view.elapsed < next_line_) return;
  next_line_ += kLineInterval;
  std::string line = fmt::format("{:4.1f} s  {:>10}  Mb/s by plane:", to_seconds(view.elapsed),
                                 format_rate(total_rate(view)));
  for (const PlaneView& plane : view.planes) line += fmt::format(" {:4.0f}", plane.bits_per_second / 1e6);
  put(stderr, line + '\n');
}

std::string demo_text(const Result& result) {
  std::vector<std::vector<std::string>> rows{{fmt::format("p{} is", kCutPlane), "rate",
                                              fmt::format("arrived on p{}", kCutPlane), "longest pause",
                                              "packets resent"}};
  for (size_t index = 0; index < result.phases.size(); ++index) {
    const PhaseResult& phase = result.phases[index];
    rows.push_back({kPhaseNames[index], format_rate(phase.bits_per_second()),
                    format_size(phase.bytes_on_cut_plane), format_duration(phase.longest_pause),
                    std::to_string(phase.retransmitted)});
  }
  return fmt::format(
      "\nWhat the cut cost\n{}\nThe sender's planes\n{}\n{}: {} sent and {} received\n"
      "XXH3-128 at the sender    {}\nXXH3-128 at the receiver  {}\n",
      format_table(rows, 1), plane_table(result.sent.device, result.sent.connection),
      result.intact() ? "Intact" : "DAMAGED", format_size(result.sent.bytes),
      format_size(result.received.bytes), result.sent.digest, result.received.digest);
}

Json demo_json(const Result& result) {
  std::vector<Json> phases;
  for (size_t index = 0; index < result.phases.size(); ++index) {
    const PhaseResult& phase = result.phases[index];
    phases.push_back(Json::object({{"name", kPhaseNames[index]},
                                   {"seconds", to_seconds(phase.length)},
                                   {"bytes", phase.bytes},
                                   {"gbps", phase.bits_per_second() / 1e9},
                                   {"bytes_on_cut_plane", phase.bytes_on_cut_plane},
                                   {"longest_pause_ms", milliseconds(phase.longest_pause)},
                                   {"retransmitted", phase.retransmitted}}));
  }
  return Json::object({{"ok", result.intact()},
                       {"intact", result.intact()},
                       {"cut_plane", kCutPlane},
                       {"phases", phases}})
      .with(transfer_json(result.sent));
}

}  // namespace mrc::cli

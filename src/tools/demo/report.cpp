#include "tools/demo/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "tools/transfer/report.hpp"

namespace mrc::demo {
namespace {

// The best of all the quiet spells, since a busy machine can spoil any one of them.
double full_rate(const Result& result) {
  double best = result.events.front().bits_per_second;
  for (const Measurement& event : result.events) best = std::max(best, event.bits_per_second_after);
  return best;
}

std::string percent(double rate, const Result& result) {
  const double healthy = full_rate(result);
  return healthy > 0 ? fmt::format("{:.0f}%", 100 * rate / healthy) : "-";
}

}  // namespace

std::string introduction() {
  return fmt::format(
      "nic{} streams real bytes to nic{} over MRC, through {} planes of software\n"
      "switches with {} links. Every frame is source-routed with SRv6, and no\n"
      "switch routes round a failure: that is left to the transport.\n\n",
      kSender, kReceiver, kPlanes, format_rate(kLinkRate));
}

std::string result_text(const Result& result) {
  std::vector<std::vector<std::string>> rows{
      {"", "longest", "rate", "rate", "frames", "frames", "packets", "EVs"},
      {"", "pause", "during", "after", "dropped", "trimmed", "resent", "retired"}};
  for (size_t index = 0; index < result.events.size(); ++index) {
    const Measurement& event = result.events[index];
    rows.push_back({std::string(kEvents[index].title), format_duration(event.longest_pause),
                    percent(event.bits_per_second, result), percent(event.bits_per_second_after, result),
                    std::to_string(event.dropped), std::to_string(event.trimmed),
                    std::to_string(event.retransmitted), std::to_string(event.evs_retired)});
  }
  const bool short_of_cpu = full_rate(result) < 0.75 * kPlanes * kLinkRate;
  return fmt::format(
      "{}\n100% is {}. One port of {} is an eighth of it, and in the incast the\n"
      "stream is one of eight senders.{}\n\n"
      "XXH3-128 at the sender    {}\nXXH3-128 at the receiver  {}\n{}: {} sent and {} received{}\n",
      format_table(rows, 1), format_rate(full_rate(result)), kPlanes,
      short_of_cpu ? "\nThis machine could not fill the links, so the figures mostly show its load." : "",
      result.sent.digest, result.received.digest, result.intact() ? "Intact" : "DAMAGED",
      format_size(result.sent.bytes), format_size(result.received.bytes),
      result.incast_intact ? "" : ", and the incast's bytes are wrong");
}

Json result_json(const Result& result) {
  std::vector<Json> events;
  for (size_t index = 0; index < result.events.size(); ++index) {
    const Measurement& event = result.events[index];
    events.push_back(Json::object({{"name", kEvents[index].name},
                                   {"start_s", to_seconds(event.start)},
                                   {"seconds", to_seconds(event.lasted)},
                                   {"longest_pause_ms", to_seconds(event.longest_pause) * 1e3},
                                   {"gbps", event.bits_per_second / 1e9},
                                   {"gbps_after", event.bits_per_second_after / 1e9},
                                   {"dropped", event.dropped},
                                   {"trimmed", event.trimmed},
                                   {"retransmitted", event.retransmitted},
                                   {"evs_retired", event.evs_retired}}));
  }
  return Json::object({{"ok", result.intact() && result.capture_failure.empty()},
                       {"intact", result.intact()},
                       {"events", events},
                       {"captured", result.captured}})
      .with(transfer::summary_json(result.sent));
}

}  // namespace mrc::demo

#include "tools/watch/top.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "base/text/words.hpp"
#include "device/control/controller.hpp"
#include "device/control/messages.hpp"

namespace mrc::watch {
namespace {

using control::Snapshot;

constexpr size_t kQpsShown = 5;

// How a process's counters have moved.
class Activity {
 public:
  Activity(const Snapshot* before, const Snapshot& now) : before_(before), now_(now) {}

  std::string text() const {
    std::string text = fmt::format("{} {} on {}, UDP port {}: {}", printable_name(now_.program), now_.process,
                                   ctl::host_name(now_.device), now_.udp_port, counted(now_.qp_count, "QP"));
    if (now_.failed_qps != 0) text += fmt::format(" ({} failed)", now_.failed_qps);
    if (now_.window_bytes != 0) {
      text += fmt::format(", RTT {} (longest {}), window {}", format_duration(now_.mean_round_trip),
                          format_duration(now_.longest_round_trip), format_size(now_.window_bytes));
    }
    text += '\n' + plane_table();
    text += fmt::format("each second: {} trims reported by peers, {} timeouts, {} EVs retired\n",
                        count_text(rate(&DeviceStatistics::trims_reported)),
                        count_text(rate(&DeviceStatistics::timeouts)),
                        count_text(rate(&DeviceStatistics::evs_retired)));
    if (!now_.qps.empty()) text += qp_table();
    for (const std::string& warning : now_.warnings) text += "warning: " + warning + '\n';
    return text;
  }

  Json json() const {
    const Json counters = to_json(now_);
    std::vector<Json> planes = counters["planes"].items();
    for (size_t plane = 0; plane < planes.size(); ++plane) {
      planes[plane] = planes[plane].with(
          Json::object({{"send_gbps", number(rate(plane, &PlaneStatistics::sent_bytes), 8e-9)},
                        {"receive_gbps", number(rate(plane, &PlaneStatistics::received_bytes), 8e-9)},
                        {"retransmitted_per_s", number(rate(plane, &PlaneStatistics::retransmitted))},
                        {"trimmed_per_s", number(rate(plane, &PlaneStatistics::trimmed))}}));
    }
    return counters.with(Json::object({{"host", ctl::host_name(now_.device)}, {"planes", planes}}));
  }

 private:
  using Rate = std::optional<double>;

  Rate per_second(uint64_t earlier, uint64_t later) const {
    return static_cast<double>(later - std::min(earlier, later)) / to_seconds(now_.taken - before_->taken);
  }
  Rate rate(size_t plane, uint64_t PlaneStatistics::*counter) const {
    if (before_ == nullptr) return std::nullopt;
    return per_second(before_->counters.planes[plane].*counter, now_.counters.planes[plane].*counter);
  }
  Rate rate(uint64_t DeviceStatistics::*counter) const {
    return before_ != nullptr ? per_second(before_->counters.*counter, now_.counters.*counter) : std::nullopt;
  }
  Rate rate(const Snapshot::Qp& qp, uint64_t Snapshot::Qp::*counter) const {
    if (before_ == nullptr) return std::nullopt;
    for (const Snapshot::Qp& earlier : before_->qps) {
      if (earlier.number == qp.number) return per_second(earlier.*counter, qp.*counter);
    }
    return std::nullopt;
  }

  static Json number(Rate rate, double scale = 1) { return rate ? Json(*rate * scale) : Json(); }
  static std::string bits_text(Rate bytes) { return bytes ? format_rate(8 * *bytes) : "-"; }
  static std::string count_text(Rate rate) {
    return rate ? format_count(static_cast<uint64_t>(std::ceil(*rate))) : "-";
  }

  std::string plane_table() const {
    std::vector<std::vector<std::string>> rows{
        {"plane", "state", "send", "receive", "resent/s", "trims/s", "good", "skip", "bad", "denied"}};
    for (size_t plane = 0; plane < now_.planes.size(); ++plane) {
      const PathStatistics& evs = now_.planes[plane].evs;
      const char* const state = now_.planes[plane].closed             ? "closed"
                                : now_.counters.planes[plane].carrier ? "up"
                                                                      : "down";
      rows.push_back({fmt::format("p{}", plane), state, bits_text(rate(plane, &PlaneStatistics::sent_bytes)),
                      bits_text(rate(plane, &PlaneStatistics::received_bytes)),
                      count_text(rate(plane, &PlaneStatistics::retransmitted)),
                      count_text(rate(plane, &PlaneStatistics::trimmed)), format_count(evs.good),
                      format_count(evs.skipped), format_count(evs.assumed_bad), format_count(evs.denied)});
    }
    return format_table(rows, 2);
  }

  std::string qp_table() const {
    std::vector<std::vector<std::string>> rows{
        {"QP", "peer", "send", "receive", "resent/s", "RTT", "window"}};
    for (const Snapshot::Qp& qp : now_.qps) {
      if (rows.size() > kQpsShown) break;
      const bool sends = qp.window_bytes != 0;
      rows.push_back({fmt::format("{}{}", qp.number, qp.failed ? " (failed)" : ""), ctl::host_name(qp.peer),
                      bits_text(rate(qp, &Snapshot::Qp::acknowledged_bytes)),
                      bits_text(rate(qp, &Snapshot::Qp::received_bytes)),
                      count_text(rate(qp, &Snapshot::Qp::retransmitted)),
                      sends ? format_duration(qp.round_trip) : "-",
                      sends ? format_size(qp.window_bytes) : "-"});
    }
    return format_table(rows, 2);
  }

  const Snapshot* before_;
  const Snapshot& now_;
};

const Snapshot* find_earlier(const Census& before, const Snapshot& now) {
  for (const Snapshot& earlier : before.processes) {
    if (earlier.process == now.process && earlier.device == now.device && earlier.udp_port == now.udp_port &&
        earlier.planes.size() == now.planes.size() && earlier.taken < now.taken)
      return &earlier;
  }
  return nullptr;
}

}  // namespace

Census Census::take(const std::vector<control::Store>& stores) {
  Census census;
  census.processes = take_snapshots(stores, control::Detail::counters, &census.silent);
  return census;
}

ctl::View view_activity(const Census& before, const Census& now) {
  std::string text;
  std::vector<Json> processes;
  for (const Snapshot& snapshot : now.processes) {
    const Activity activity(find_earlier(before, snapshot), snapshot);
    text += (text.empty() ? "" : "\n") + activity.text();
    processes.push_back(activity.json());
  }
  for (const int process : now.silent) text += fmt::format("process {} does not answer\n", process);
  return {text.empty() ? "No process has a device open.\n" : text,
          Json::object({{"processes", processes},
                        {"silent", control::json_list(now.silent, [](int pid) { return pid; })}})};
}

}  // namespace mrc::watch

#include "tools/watch/metrics.hpp"

#include <fmt/core.h>

#include <map>

#include "device/control/messages.hpp"
#include "tools/watch/top.hpp"

namespace mrc::watch {
namespace {

// Values must be UTF-8, and a program's name need not be.
std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : Json::parse(Json(value).text()).as_string().value_or("")) {
    if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

// The format wants each metric's samples together.
class Exposition {
 public:
  void counter(std::string_view name, std::string_view help, const std::string& labels, uint64_t value) {
    add(fmt::format("mrc_{}_total", name), "counter", help, labels, std::to_string(value));
  }
  template <class Number>
  void gauge(std::string_view name, std::string_view help, const std::string& labels, Number value) {
    add(fmt::format("mrc_{}", name), "gauge", help, labels, fmt::format("{}", value));
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) text += family;
    return text;
  }

 private:
  void add(const std::string& name, std::string_view type, std::string_view help, const std::string& labels,
           const std::string& value) {
    std::string& family = families_[name];
    if (family.empty()) family = fmt::format("# HELP {0} {1}.\n# TYPE {0} {2}\n", name, help, type);
    family += fmt::format("{}{} {}\n", name, labels.empty() ? "" : '{' + labels + '}', value);
  }

  std::map<std::string, std::string> families_;
};

void expose_process(const control::Snapshot& process, Exposition& out) {
  const std::string who = fmt::format("{},{},pid=\"{}\",udp_port=\"{}\"", label("device", process.device),
                                      label("program", process.program), process.process, process.udp_port);
  for (const auto& figure : control::kProcessCounters)
    out.counter(figure.name, figure.meaning, who, process.counters.*figure.member);
  out.gauge("qps", "QPs that exist", who, process.qp_count);
  out.gauge("failed_qps", "QPs in the error state", who, process.failed_qps);
  out.gauge("window_bytes", "The congestion windows of all QPs", who, process.window_bytes);
  out.gauge("mean_rtt_seconds", "The mean of the sending QPs' round trips", who,
            to_seconds(process.mean_round_trip));
  out.gauge("longest_rtt_seconds", "The longest of the sending QPs' round trips", who,
            to_seconds(process.longest_round_trip));
  out.gauge("warnings", "Settings of the controller that the process cannot follow", who,
            process.warnings.size());

  for (size_t number = 0; number < process.planes.size(); ++number) {
    const PlaneStatistics& plane = process.counters.planes[number];
    const std::string where = fmt::format("{},plane=\"p{}\"", who, number);
    for (const auto& figure : control::kPlaneCounters)
      out.counter(figure.name, figure.meaning, where, plane.*figure.member);
    out.gauge("port_carrier", "Whether the port has carrier", where, plane.carrier ? 1 : 0);
    out.gauge("port_closed", "Whether the port is disabled or drained", where,
              process.planes[number].closed ? 1 : 0);
    for (const auto& state : control::kEvStates) {
      out.gauge("evs", "The EVs of all sending QPs, by state", where + ',' + label("state", state.name),
                process.planes[number].evs.*state.member);
    }
  }
}

void expose_state(const control::Store& store, Exposition& out) {
  const std::string device = label("device", to_string(store.device()));
  bool readable = true;
  try {
    for (const control::Drain& drain : store.read().drains) {
      out.gauge("drained", "A part of the fabric that the device keeps off",
                fmt::format("{},{},{}", device, label("where", drain.name),
                            label("author", to_string(drain.author))),
                1);
    }
  } catch (const control::Failure&) {
    readable = false;
  }
  out.gauge("state_readable", "Whether the controller's stored state can be read", device, readable ? 1 : 0);
}

}  // namespace

std::string collect_metrics(const std::vector<control::Store>& stores) {
  const Census census = Census::take(stores);
  Exposition out;
  out.gauge("processes", "Processes with a device open that answered", "", census.processes.size());
  out.gauge("silent_processes", "Processes with a device open that did not answer", "", census.silent.size());
  for (const control::Snapshot& process : census.processes) expose_process(process, out);
  for (const control::Store& store : stores) expose_state(store, out);
  return out.text();
}

}  // namespace mrc::watch

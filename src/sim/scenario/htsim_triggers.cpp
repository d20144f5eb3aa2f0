#include "sim/scenario/htsim_triggers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace mrc::scenario::htsim {
namespace {

constexpr uint32_t kNoFlow = UINT32_MAX;

struct Gate {
  uint32_t waiters = 0;
  uint32_t signallers = 0;
  uint32_t signals = 0;
  uint32_t first_waiter = kNoFlow;  // that has not been released
};

class TriggerCheck {
 public:
  TriggerCheck(const Flows& flows, std::span<const uint32_t> flow_lines, std::span<const TriggerPlace> places,
               Text& text)
      : flows_(flows),
        flow_lines_(flow_lines),
        places_(places),
        text_(text),
        gates_(places.size()),
        next_waiter_(flows.flows.size(), kNoFlow),
        finished_(flows.flows.size()) {
    for (auto index = static_cast<uint32_t>(flows.flows.size()); index-- > 0;) {
      for_each_signal(index, [&](uint32_t trigger) { ++gates_[trigger].signallers; });
      if (const uint32_t trigger = flows.flows[index].waits_for; trigger == kNoTrigger) {
        ready_.push_back(index);
      } else {
        ++gates_[trigger].waiters;
        next_waiter_[index] = std::exchange(gates_[trigger].first_waiter, index);
      }
    }
  }

  void run() {
    for (size_t trigger = 0; trigger < gates_.size(); ++trigger) check_counts(trigger);
    while (!ready_.empty()) {
      const uint32_t index = ready_.back();
      ready_.pop_back();
      finished_[index] = true;
      for_each_signal(index, [&](uint32_t trigger) { signal(trigger); });
    }
    const auto stuck = std::find(finished_.begin(), finished_.end(), false);
    if (stuck != finished_.end()) refuse_cycle(static_cast<uint32_t>(stuck - finished_.begin()));
  }

 private:
  template <class Visit>
  void for_each_signal(uint32_t index, Visit visit) const {
    for (const uint32_t trigger :
         {flows_.flows[index].signals_when_sent, flows_.flows[index].signals_when_received}) {
      if (trigger != kNoTrigger) visit(trigger);
    }
  }

  void check_counts(size_t trigger) {
    const auto [id, line, declared] = places_[trigger];
    if (!declared)
      text_.fail(line,
                 fmt::format("trigger {0} is not declared; add a line such as 'trigger id {0} oneshot'", id));
    const Gate& gate = gates_[trigger];
    if (gate.waiters == 0) return;
    const bool is_barrier = flows_.triggers[trigger].kind == Trigger::Kind::barrier;
    const uint32_t needed = is_barrier ? flows_.triggers[trigger].count : gate.waiters;
    if (gate.signallers < needed) {
      text_.fail(
          line,
          fmt::format("trigger {0} needs {1} signal{2} to start its flows, but can get {3}; give more flows "
                      "'send_done_trigger {0}'",
                      id, needed, needed == 1 ? "" : "s", gate.signallers));
    }
    if (is_barrier && gate.signallers > needed) {
      text_.warn(
          line,
          fmt::format(
              "trigger {} gets {} signals and fires at number {}; to wait for all, write 'barrier count {}'",
              id, gate.signallers, needed, gate.signallers));
    }
  }

  void signal(uint32_t trigger) {
    Gate& gate = gates_[trigger];
    const bool is_barrier = flows_.triggers[trigger].kind == Trigger::Kind::barrier;
    if (is_barrier && ++gate.signals != flows_.triggers[trigger].count) return;
    while (gate.first_waiter != kNoFlow) {
      ready_.push_back(gate.first_waiter);
      gate.first_waiter = next_waiter_[gate.first_waiter];
      if (!is_barrier) break;
    }
  }

  // Each trigger has enough signallers, so a stuck flow waits for another stuck one, and the trail must loop.
  [[noreturn]] void refuse_cycle(uint32_t index) const {
    constexpr size_t kMostShown = 6;
    std::vector<uint32_t> stuck_signaller(gates_.size());
    for (uint32_t other = 0; other < finished_.size(); ++other) {
      if (!finished_[other])
        for_each_signal(other, [&](uint32_t trigger) { stuck_signaller[trigger] = other; });
    }
    const auto awaited_by = [&](uint32_t flow) { return stuck_signaller[flows_.flows[flow].waits_for]; };
    for (std::vector<bool> seen(finished_.size()); !seen[index]; index = awaited_by(index))
      seen[index] = true;

    std::string others;
    size_t length = 0;
    for (uint32_t other = awaited_by(index); other != index; other = awaited_by(other)) {
      if (++length <= kMostShown) others += fmt::format("line {}, which waits for ", flow_lines_[other]);
    }
    if (length > kMostShown) others += fmt::format("{} more in turn, and those for ", length - kMostShown);
    text_.fail(flow_lines_[index], fmt::format("the triggers form a cycle: this flow waits for {}this flow; "
                                               "give one of them 'start 0' in place of its trigger",
                                               others));
  }

  const Flows& flows_;
  std::span<const uint32_t> flow_lines_;
  std::span<const TriggerPlace> places_;
  Text& text_;
  std::vector<Gate> gates_;
  std::vector<uint32_t> next_waiter_;  // for the same trigger
  std::vector<bool> finished_;
  std::vector<uint32_t> ready_;
};

}  // namespace

void check_triggers(const Flows& flows, std::span<const uint32_t> flow_lines,
                    std::span<const TriggerPlace> places, Text& text) {
  if (!places.empty()) TriggerCheck{flows, flow_lines, places, text}.run();
}

}  // namespace mrc::scenario::htsim

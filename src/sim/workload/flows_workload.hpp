#pragma once

#include <cstdint>
#include <vector>

#include "sim/workload/divisible.hpp"

namespace mrc::workload {

// Runs a list of flows. Each count lives on one NIC, and all that others know of it they are told:
// a trigger's on its first waiter's sender, and those for `after` on a waiting table's first sender.
class FlowsWorkload final : public DivisibleWorkload {
 public:
  FlowsWorkload(const scenario::Scenario& scenario, size_t index);

  uint64_t flow_count() const override { return work_.flows.size(); }
  Demand demand() const override;
  void begin(const Wake& wake) override;
  Ends ends(uint32_t flow) const override { return {work_.flows[flow].from, work_.flows[flow].to}; }
  bool notifies(uint32_t flow) const override;

  void on_wake(NicContext& context, uint64_t token) override;
  void on_written(NicContext& sender, uint32_t flow) override;
  void on_received(NicContext& receiver, uint32_t flow) override;

  void serialize_state(Serializer& serializer, Nics nics) override;
  std::vector<std::string> report(Ticks end, std::span<const results::Flow> flows,
                                  results::Traffic& traffic) const override;

 private:
  // The upper half of a token. The lower is what the comment names.
  enum class Event : uint8_t {
    unblocked,     // a position in schedule_, the first of its sender
    due,           // a position in schedule_
    released,      // a flow
    release_due,   // a flow
    signal,        // a trigger
    flow_done,     // nothing
    earlier_done,  // a table that this one comes after
  };

  static uint64_t token_of(Event event, size_t subject = 0) {
    return uint64_t{static_cast<uint8_t>(event)} << 32 | subject;
  }

  double writes_a_second() const;
  uint32_t depth_to_fill() const;
  void sort_flows();
  template <class Visit>
  void for_each_sender(Visit visit) const;
  const scenario::Flow& scheduled(size_t position) const { return work_.flows[schedule_[position]]; }
  Ticks delay_of(size_t position) const { return traffic_.start + scheduled(position).start; }
  std::span<const uint32_t> waiters_of(uint32_t trigger) const;
  uint32_t home_of(uint32_t traffic) const;

  void start_due_flows(NicContext& sender, size_t position);
  void start(NicContext& sender, uint32_t flow) const;
  uint64_t write_count(uint32_t flow) const;
  void post(NicContext& sender, uint32_t flow, uint64_t number) const;
  void signal(NicContext& context, uint32_t trigger) const;
  void on_signal(NicContext& owner, uint32_t trigger);

  uint64_t most_open_flows() const;
  std::string why_blocked() const;
  std::string why_waiting(uint32_t flow, std::span<const results::Flow> flows) const;

  const scenario::Scenario& scenario_;
  const scenario::Traffic& traffic_;
  const scenario::Flows& work_;
  uint32_t index_;
  uint32_t write_size_;
  uint32_t depth_;

  // These do not change after begin().
  std::vector<uint32_t> schedule_;      // the flows that wait for no trigger, by sender and then by start
  std::vector<uint32_t> waiters_;       // the others, by trigger
  std::vector<uint32_t> first_waiter_;  // of each trigger in waiters_, and the end

  std::vector<uint64_t> writes_done_;   // by flow
  std::vector<uint32_t> signals_;       // by trigger
  uint64_t flows_done_ = 0;             // on the first follower's home
  std::vector<uint32_t> earlier_done_;  // on this table's home
};

}  // namespace mrc::workload

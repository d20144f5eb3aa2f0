#pragma once

// Runs a scenario's workloads on hosts whose timing can be worked out by hand. Each flow moves a byte a
// nanosecond, whatever else is going on, and data, acknowledgements and news all take kTrip to arrive.

#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "sim/workload/workload.hpp"

namespace mrc::workload::test {

class FakeHosts final : private NicContext {
 public:
  using State = results::Flow::State;
  static constexpr Duration kTrip = 1us;

  struct Connection {
    std::vector<uint32_t> writes;  // their sizes
    uint32_t outstanding = 0;
    uint32_t most_outstanding = 0;
    uint32_t notifications = 0;
    bool closed = false;
    bool doomed = false;  // set before the run: it fails at its first write
    Ticks busy_until{};
  };

  struct Traffic {
    std::unique_ptr<Workload> workload;
    std::vector<results::Flow> flows;
    std::vector<Connection> connections;
  };

  explicit FakeHosts(scenario::Scenario scenario) : scenario_(std::move(scenario)) {
    traffic.resize(scenario_.traffic.size());
    for (uint32_t index = 0; index < traffic.size(); ++index) {
      Traffic& table = traffic[index];
      table.workload = make_workload(scenario_, index);
      table.workload->begin([&](uint32_t nic, Ticks at, uint64_t token) { wake_at(at, index, nic, token); });
      for (uint32_t flow = 0; flow < table.workload->flow_count(); ++flow)
        table.flows.push_back({table.workload->ends(flow).from, table.workload->ends(flow).to});
      table.connections.resize(table.flows.size());
    }
  }

  void run(Duration until = scenario::kLatestTime) {
    while (!events_.empty() && events_.begin()->first < until) {
      const auto event = events_.extract(events_.begin());
      now_ = event.key();
      std::tie(traffic_, nic_) = std::tie(event.mapped().traffic, event.mapped().nic);
      event.mapped().happen();
    }
  }

  // What the workload says was left undone, a line each.
  std::string undone(size_t index = 0) const {
    results::Traffic figures;
    std::string text;
    for (const std::string& line : traffic[index].workload->report(now_, traffic[index].flows, figures))
      text += (text.empty() ? "" : "\n") + line;
    return text;
  }

  size_t pending() const { return events_.size(); }

  std::vector<Traffic> traffic;
  uint64_t told = 0;

 private:
  struct Event {
    uint32_t traffic;
    uint32_t nic;
    std::function<void()> happen;
  };

  Workload& current() { return *traffic[traffic_].workload; }
  void wake_at(Ticks at, uint32_t index, uint32_t nic, uint64_t token) {
    events_.emplace(at, Event{index, nic, [this, token] { current().on_wake(*this, token); }});
  }

  uint32_t nic() const override { return nic_; }
  Ticks now() const override { return now_; }
  void wake(Ticks at, uint64_t token) override { wake_at(std::max(at, now_), traffic_, nic_, token); }
  void tell(uint32_t nic, uint64_t token) override { tell_traffic(traffic_, nic, token); }
  void tell_traffic(uint32_t index, uint32_t nic, uint64_t token) override {
    ++told;
    wake_at(nic == nic_ ? now_ : now_ + kTrip, index, nic, token);
  }

  void write(uint32_t flow, uint32_t size, bool notify_receiver) override {
    results::Flow& record = traffic[traffic_].flows.at(flow);
    Connection& connection = traffic[traffic_].connections[flow];
    EXPECT_TRUE(record.from == nic_ && !connection.closed && size <= kLargestWrite) << "flow " << flow;
    EXPECT_TRUE(!notify_receiver || current().notifies(flow)) << "flow " << flow;
    if (record.state == State::waiting) record.start = now_;
    record.state = connection.doomed ? State::failed : State::running;
    if (connection.doomed) return;

    connection.writes.push_back(size);
    connection.most_outstanding = std::max(connection.most_outstanding, ++connection.outstanding);
    connection.busy_until = std::max(connection.busy_until, now_) + Duration{size};
    const auto arrive = [&, flow, size, notify_receiver] {
      record.bytes += size;
      connection.notifications += notify_receiver ? 1 : 0;
      if (notify_receiver) current().on_received(*this, flow);
    };
    const auto complete = [&, flow] {
      record.end = now_;
      if (--connection.outstanding == 0 && connection.closed) record.state = State::done;
      current().on_written(*this, flow);
    };
    events_.emplace(connection.busy_until + kTrip, Event{traffic_, record.to, arrive});
    events_.emplace(connection.busy_until + 2 * kTrip, Event{traffic_, record.from, complete});
  }

  void close(uint32_t flow) override {
    results::Flow& record = traffic[traffic_].flows.at(flow);
    Connection& connection = traffic[traffic_].connections[flow];
    EXPECT_TRUE(record.from == nic_ && record.state != State::waiting && !connection.closed)
        << "flow " << flow;
    connection.closed = true;
    if (connection.outstanding == 0 && !connection.doomed) record.state = State::done;
  }

  scenario::Scenario scenario_;
  std::multimap<Ticks, Event> events_;  // those of one instant stay in order
  Ticks now_{};
  uint32_t traffic_ = 0;
  uint32_t nic_ = 0;
};

}  // namespace mrc::workload::test

#pragma once

// A fabric's switches and links with real frames in them, but without a clock or I/O. Things happen in
// the order of their own times, however late the driver comes, so a thread that was kept waiting
// causes no queue, mark or trim that a punctual one would not.

#include <array>
#include <cstdint>
#include <queue>
#include <span>
#include <vector>

#include "fabric/model/config.hpp"
#include "fabric/model/switch.hpp"
#include "tools/lab/fabric_status.hpp"
#include "tools/lab/frame_pool.hpp"

namespace mrc::lab {

// Throws BadInput for a fault that cannot be carried out in real time.
void check_live_fault(const fabric::FabricConfig& config, const fabric::Fault& fault);

class SwitchNetwork {
 public:
  // NIC ports are numbered nic x planes + plane. These must not call the network.
  class Edge {
   public:
    // Returns false if the NIC cannot take the frame.
    virtual bool hand_over(uint32_t nic_port, std::span<const uint8_t> frame) = 0;
    virtual void on_carrier(uint32_t nic_port, bool carrier) = 0;
    // A frame has reached the end of a link, any link.
    virtual void on_arrival(Time time, std::span<const uint8_t> frame) = 0;

   protected:
    ~Edge() = default;
  };

  // Starts at time 0, with the configuration's faults planned. `tables`, by switch number, take the place
  // of the address plan's. Throws BadInput.
  SwitchNetwork(const fabric::FabricConfig& config, uint64_t seed, Edge& edge,
                std::span<const fabric::SwitchTable> tables = {});
  SwitchNetwork(const SwitchNetwork&) = delete;
  SwitchNetwork& operator=(const SwitchNetwork&) = delete;

  void advance(Time now);
  // When `advance` next has work, or kNever.
  Time deadline() const { return std::min(next_fault_, events_.empty() ? kNever : events_.top().time); }
  // Frames on links, and ports with a queue.
  size_t pending() const { return events_.size(); }

  // Those in force or to come.
  size_t faults_held() const { return faults_.all().size(); }

  // These act at the time of the last `advance`, from which a fault's times count too.
  void send(uint32_t nic_port, std::span<const uint8_t> frame);
  void inject(fabric::Fault fault);
  std::vector<fabric::Fault> heal(const fabric::Element& where);

  // A NIC's uplink drops nothing. The driver holds frames back while it is full.
  bool has_room(uint32_t nic_port) const;
  bool carrier(uint32_t nic_port) const { return lanes_[nic_port].port.condition().carrier; }
  FabricStatus status() const;

 private:
  // One direction of a link. Those from NICs come first, by NIC port.
  struct Lane {
    fabric::Port<PooledFrame> port;
    uint32_t target = 0;  // a NIC port or a switch
    bool ends_at_nic = false;
    bool departure_planned = false;
    uint64_t refused = 0;  // by the switch or the NIC at its end
    uint64_t edge_frames = 0;
    uint64_t edge_bytes = 0;
    uint64_t not_admitted = 0;
  };

  // The arrival of a frame, or without one the next departure from the lane's queue.
  struct Event {
    Time time;
    uint64_t order;
    PooledFrame frame;
    uint32_t lane;
    bool operator>(const Event& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };

  struct Handler;

  void add_lane(fabric::PortId from, uint64_t seed);
  uint32_t lane_of(fabric::PortId from) const;
  void enqueue(uint32_t lane, PooledFrame frame);
  void depart(uint32_t lane);
  void plan_departure(uint32_t lane);
  void arrive(uint32_t lane, PooledFrame frame);
  void apply_due_faults();
  void forget_ended_faults();
  void update_conditions(const fabric::Element& element);
  void add_counters(uint32_t lane, LinkStatus& link) const;

  fabric::FabricConfig config_;
  const fabric::Topology& topology_;
  std::array<fabric::PortSettings, 3> upward_ports_;  // by the tier at the link's lower end
  std::array<fabric::PortSettings, 3> downward_ports_;
  Edge& edge_;
  FramePool pool_;
  std::vector<fabric::Switch> switches_;
  std::vector<uint32_t> first_lanes_;  // of each switch
  std::vector<Lane> lanes_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  uint64_t next_order_ = 0;
  fabric::Faults faults_;
  Time next_fault_ = kNever;
  Time now_{};
};

}  // namespace mrc::lab

#pragma once

#include <array>
#include <vector>

#include "host/carrier_watch.hpp"
#include "host/udp_receiver.hpp"
#include "host/udp_sender.hpp"

namespace mrc::host {

// The engine joined to its sockets. It has no thread and no lock: those are the Driver's.
class Datapath {
 public:
  // Throws BadInput or Error.
  explicit Datapath(const DeviceOptions& options);

  // Takes in packets, carrier changes and the passing of time. Returns the number of packets.
  unsigned receive(Time now);
  // Returns whether it sent anything, in which case there may be more.
  bool send(Time now, UdpSender::Order order = UdpSender::Order::control_first) {
    return sender_.send(now, nic_, order);
  }

  // After both have found nothing to do, nothing will happen until one of these.
  Time deadline() const { return std::min(nic_.deadline(), sender_.deadline()); }
  std::array<int, 2> descriptors() const { return {receiver_.descriptor(), carrier_.descriptor()}; }
  void on_carrier_news() { next_carrier_check_ = {}; }

  transport::Nic& nic() { return nic_; }
  Peers& peers() { return peers_; }
  UdpReceiver& receiver() { return receiver_; }
  // Fixed from the start, but for `carrier`.
  const std::vector<LocalPlane>& planes() const { return planes_; }
  DeviceStatistics statistics() const;

 private:
  void check_carrier(Time now);

  CarrierWatch carrier_;  // before the planes are read, so that no change falls between the two
  std::vector<LocalPlane> planes_;
  Peers peers_;
  UdpReceiver receiver_;
  UdpSender sender_;
  transport::Nic nic_;
  Time next_carrier_check_{};
};

}  // namespace mrc::host

#pragma once

#include <memory>
#include <vector>

#include "host/carrier_watch.hpp"
#include "host/guests.hpp"
#include "host/intake.hpp"
#include "host/link.hpp"
#include "host/observer.hpp"
#include "host/path_policy.hpp"
#include "host/sack_threshold.hpp"
#include "softmrc/device.hpp"

namespace mrc::host {

// The engine joined to a link. It has no thread and no lock: those belong to Progress.
class Datapath {
 public:
  // Throws BadInput or Error.
  explicit Datapath(const DeviceOptions& options);

  // Takes in packets, carrier changes and the passing of time. Returns the number of packets.
  unsigned receive(Time now);
  // Returns whether it sent anything, in which case there may be more.
  bool send(Time now, Link::Order order = Link::Order::control_first) {
    return link_->send(now, nic_, order);
  }

  // After both have found nothing to do, nothing happens until one of these, or the link's descriptor.
  Time deadline() const {
    return std::min(
        {nic_.deadline(), link_->deadline(), key_agreement_ ? key_agreement_->deadline() : kNever});
  }
  int carrier_descriptor() const { return carrier_watch_.descriptor(); }
  void on_carrier_news() { next_chores_ = {}; }

  transport::Nic& nic() { return nic_; }
  Peers& peers() { return peers_; }
  Encryption encryption() const { return encryption_; }
  Keyring& keyring() { return keyring_; }
  // For a device whose QPs have no rendezvous.
  void start_key_agreement(std::string token, std::function<void(const std::string&)> complain);
  KeyAgreement& key_agreement() { return *key_agreement_; }
  Intake& intake() { return intake_; }
  PathPolicy& policy() { return policy_; }
  Observer& observer() { return observer_; }
  Link& link() { return *link_; }
  const std::vector<LocalPlane>& planes() const { return link_->planes(); }
  DeviceStatistics statistics() const;

 private:
  void do_chores(Time now);
  void follow_carrier(Time now);

  DeviceStatistics statistics_;  // the part that the engine does not count
  Peers peers_;
  Encryption encryption_;
  Keyring keyring_{peers_, statistics_};
  Intake intake_{peers_, keyring_, statistics_};
  std::unique_ptr<Link> link_;
  transport::Nic nic_;
  PathPolicy policy_{nic_, *link_, peers_, intake_};
  Guests guests_{*link_, peers_, policy_};
  Observer observer_{nic_, peers_, policy_};
  std::unique_ptr<KeyAgreement> key_agreement_;
  CarrierWatch carrier_watch_;
  SackThreshold sack_threshold_;
  Time next_chores_{};
  transport::PortMask interfaces_up_;
  transport::PortMask ports_up_;
};

}  // namespace mrc::host

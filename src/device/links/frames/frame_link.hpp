#pragma once

#include <map>
#include <memory>

#include "base/os/file_descriptor.hpp"
#include "device/links/common/ingress.hpp"
#include "device/links/common/link.hpp"
#include "device/links/frames/attachment.hpp"
#include "protocol/wire/frame_codec.hpp"

namespace mrc::device {

// MRC as whole Ethernet frames, exactly as the standard has them: SRv6, trims, no UDP checksum, and
// another path for every packet.
class FrameLink final : public Link {
 public:
  FrameLink(std::shared_ptr<Attachment> attachment, const Peers& peers, Keyring& keyring, Ingress& ingress,
            DeviceStatistics& statistics);

  const std::vector<LocalPlane>& planes() const override { return planes_; }
  uint16_t udp_port(unsigned /*plane*/) const override { return attachment_->udp_port; }
  Room room() const override;
  bool carries_trims() const override { return routes_.trimming; }
  void configure(engine::NicConfig& config) const override;
  engine::PathConfig paths_to(const Peer& peer) override;
  uint32_t udp_size_limit(const Peer& peer, unsigned plane) const override;

  bool uses_srv6() const override { return routes_.forwarding == engine::EvFormat::srv6; }
  Ipv6Bytes outer_destination(const Peer& peer, const engine::EvProfile& profile, unsigned ev) const override;
  bool set_trim_dscps(const std::optional<control::TrimDscps>& dscps) override;

  unsigned receive(Time now, engine::Nic& nic) override;
  bool send(Time now, engine::Nic& nic, Order order) override;
  engine::PortMask carrier() const override;
  Time deadline() const override { return (full_ | unflushed_) != 0 ? retry_time_ : kNever; }
  std::optional<int> prepare_to_sleep() override;

 private:
  FramePort& port(unsigned plane) const { return *attachment_->ports[plane]; }
  void on_frame(Time now, engine::Nic& nic, unsigned plane, std::span<const uint8_t> bytes);
  void note_overflows(Time now, unsigned plane);
  void put_on_route(const Peer& peer, const engine::Outgoing& out, wire::Encapsulation& headers) const;
  void transmit(engine::Outgoing& out);

  std::shared_ptr<Attachment> attachment_;
  const fabric::NodeRoutes& routes_;
  const Peers& peers_;
  Keyring& keyring_;
  Ingress& ingress_;
  DeviceStatistics& statistics_;
  std::vector<LocalPlane> planes_;
  std::vector<wire::Frame> outgoing_;  // by plane, with all that never changes filled in
  std::map<const fabric::Route*, engine::EvProfile::Pointer> profiles_;
  FileDescriptor epoll_;
  wire::ReceiveSettings settings_;
  wire::Frame arrived_;
  engine::Incoming in_;
  engine::PortMask full_ = 0;
  engine::PortMask unflushed_ = 0;
  Time retry_time_{};
};

}  // namespace mrc::device

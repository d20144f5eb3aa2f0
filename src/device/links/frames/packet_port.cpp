#include "device/links/frames/packet_port.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>

#include "base/core/check.hpp"
#include "base/os/clock.hpp"
#include "base/os/unix_socket.hpp"

namespace mrc::device {
namespace {

constexpr uint32_t kBlockSize = 128 << 10;
// Before a received frame lie its header, its sender's address and padding.
constexpr uint32_t kSlotOverhead = 128;
constexpr uint32_t kSendOffset = TPACKET2_HDRLEN - sizeof(sockaddr_ll);
constexpr Duration kErrorInterval = 1ms;

uint32_t status_of(tpacket2_hdr& slot) {
  return std::atomic_ref(slot.tp_status).load(std::memory_order_acquire);
}

void set_status(tpacket2_hdr& slot, uint32_t status) {
  std::atomic_ref(slot.tp_status).store(status, std::memory_order_release);
}

uint8_t* bytes_of(tpacket2_hdr& slot) { return reinterpret_cast<uint8_t*>(&slot); }

ifreq request_for(const std::string& interface) {
  ifreq request{};
  if (interface.size() >= IFNAMSIZ) throw BadInput(fmt::format("there is no interface {}", interface));
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

ifreq ask(int socket, unsigned long question, const std::string& interface) {
  ifreq request = request_for(interface);
  if (ioctl(socket, question, &request) == 0) return request;
  if (errno == ENODEV) throw BadInput(fmt::format("there is no interface {}", interface));
  throw system_failure("asking about " + interface);
}

bool set_option(int socket, int level, int option, int value) {
  return setsockopt(socket, level, option, &value, sizeof value) == 0;
}

}  // namespace

tpacket2_hdr& PacketPort::SlotRing::operator[](uint32_t slot) const {
  const size_t offset = size_t{slot / slots_per_block} * kBlockSize + slot % slots_per_block * slot_size;
  return *reinterpret_cast<tpacket2_hdr*>(start + offset);
}

size_t PacketPort::SlotRing::bytes() const { return size_t{slots / slots_per_block} * kBlockSize; }

PacketPort::PacketPort(const std::string& interface, Options options)
    // With protocol 0 nothing arrives before the filter and the rings are in place.
    : claim_(std::move(options.claim)), socket_(open_raw_socket(AF_PACKET, 0)) {
  const int socket = socket_.get();
  const int index = ask(socket, SIOCGIFINDEX, interface).ifr_ifindex;
  mtu_ = std::min<uint32_t>(ask(socket, SIOCGIFMTU, interface).ifr_mtu, fabric::kMaxFrameMtu);
  if (!set_option(socket, SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
      !set_option(socket, SOL_PACKET, PACKET_LOSS, 1) ||
      !set_option(socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1))
    throw system_failure("setting up a packet socket on " + interface);
  set_option(socket, SOL_SOCKET, SO_SNDBUF, static_cast<int>(options.send_bytes));
  if (claim_) claim_->filter(socket);

  incoming_ = request_ring(PACKET_RX_RING, options.receive_bytes, interface);
  outgoing_ = request_ring(PACKET_TX_RING, options.send_bytes, interface);
  mapping_.emplace(socket, incoming_.bytes() + outgoing_.bytes(), "the packet rings of " + interface);
  incoming_.start = mapping_->data();
  outgoing_.start = incoming_.start + incoming_.bytes();

  const sockaddr_ll address{
      .sll_family = AF_PACKET, .sll_protocol = htons(claim_ ? ETH_P_IPV6 : ETH_P_ALL), .sll_ifindex = index};
  if (bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw system_failure("binding a packet socket to " + interface);
}

PacketPort::SlotRing PacketPort::request_ring(int which, size_t bytes, const std::string& interface) const {
  SlotRing ring{.slot_size = (kSlotOverhead + kLinkHeaderRoom + mtu_ + 63) & ~63U};
  ring.slots_per_block = kBlockSize / ring.slot_size;
  const auto blocks = static_cast<uint32_t>(std::max<size_t>(bytes / kBlockSize, 1));
  ring.slots = blocks * ring.slots_per_block;
  const tpacket_req request{kBlockSize, blocks, ring.slot_size, ring.slots};
  if (setsockopt(socket_.get(), SOL_PACKET, which, &request, sizeof request) != 0)
    throw system_failure("making a packet ring on " + interface);
  return ring;
}

void PacketPort::release() {
  for (; held_ > 0; --held_, first_held_ = incoming_.after(first_held_))
    set_status(incoming_[first_held_], TP_STATUS_KERNEL);
}

size_t PacketPort::receive(std::span<std::span<const uint8_t>> out) {
  release();
  size_t count = 0;
  for (uint32_t at = first_held_; count < out.size() && held_ < incoming_.slots; at = incoming_.after(at)) {
    tpacket2_hdr& slot = incoming_[at];
    if ((status_of(slot) & TP_STATUS_USER) == 0) break;
    ++held_;
    if (slot.tp_snaplen == slot.tp_len && slot.tp_len <= mtu_ + kLinkHeaderRoom)
      out[count++] = {bytes_of(slot) + slot.tp_mac, slot.tp_len};
  }
  return count;
}

std::span<uint8_t> PacketPort::reserve() {
  tpacket2_hdr& slot = outgoing_[next_to_fill_];
  if ((status_of(slot) & (TP_STATUS_SEND_REQUEST | TP_STATUS_SENDING)) != 0) return {};
  return {bytes_of(slot) + kSendOffset, mtu_ + kLinkHeaderRoom};
}

void PacketPort::commit(size_t size) {
  MRC_CHECK(size <= mtu_ + kLinkHeaderRoom);
  tpacket2_hdr& slot = outgoing_[next_to_fill_];
  slot.tp_len = static_cast<uint32_t>(size);
  set_status(slot, TP_STATUS_SEND_REQUEST);
  next_to_fill_ = outgoing_.after(next_to_fill_);
  ++unsent_;
}

void PacketPort::skip_sent() {
  for (; unsent_ > 0 && status_of(outgoing_[first_unsent_]) != TP_STATUS_SEND_REQUEST; --unsent_)
    first_unsent_ = outgoing_.after(first_unsent_);
}

bool PacketPort::flush() {
  if (unsent_ == 0) return true;
  const bool refused = send(socket_.get(), nullptr, 0, MSG_DONTWAIT) < 0 && errno != EAGAIN &&
                       errno != ENOBUFS && errno != EINTR;
  skip_sent();
  if (refused) {
    // The kernel looks at the ring only during send(), and will start at the first of these again.
    next_to_fill_ = first_unsent_;
    for (uint32_t at = first_unsent_; unsent_ > 0; --unsent_, at = outgoing_.after(at))
      set_status(outgoing_[at], TP_STATUS_AVAILABLE);
  }
  return unsent_ == 0;
}

bool PacketPort::prepare_to_sleep() {
  release();
  if ((status_of(incoming_[first_held_]) & TP_STATUS_USER) != 0) return false;
  // An interface that goes down leaves an error, which ends every sleep until it is read.
  if (const Time now = monotonic_now(); now >= next_error_check_) {
    next_error_check_ = now + kErrorInterval;
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  return true;
}

uint64_t PacketPort::overflows() {
  tpacket_stats since_last{};
  socklen_t size = sizeof since_last;
  if (getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &since_last, &size) == 0)
    overflows_ += since_last.tp_drops;
  return overflows_;
}

void turn_off_send_offloads(const std::string& interface) {
  const FileDescriptor socket = open_unix_socket(SOCK_DGRAM);
  // Segmentation needs checksum offload, so the kernel takes it away too.
  ethtool_value setting{.cmd = ETHTOOL_STXCSUM, .data = 0};
  ifreq request = request_for(interface);
  request.ifr_data = reinterpret_cast<char*>(&setting);
  if (ioctl(socket.get(), SIOCETHTOOL, &request) != 0)
    throw system_failure("turning off checksum offload on " + interface);
}

}  // namespace mrc::device

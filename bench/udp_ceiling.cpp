// The most that kernel UDP sockets can carry for an MRC-shaped stream on this machine: 4 KiB payloads
// behind a 32-byte header, a CRC on both sides, placement into a 64 MiB region, no reliability at all.
//
// usage: udp_ceiling [BURST [SECONDS [sockets|io_uring|zero-copy]]]      prints Gb/s of payload

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <stop_token>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

#include "protocol/wire/crc32.hpp"
#include "udp_ring.hpp"

namespace {

constexpr size_t kHeader = 32;
constexpr size_t kPayload = 4096;
constexpr size_t kPacket = kHeader + kPayload + sizeof(uint32_t);
constexpr size_t kRegion = size_t{64} << 20;
constexpr size_t kMaxDatagram = size_t{1} << 16;
constexpr size_t kMaxBurst = kMaxDatagram / kPacket;
constexpr size_t kWindow = 600;  // packets, which a receive buffer of 4 MiB holds
constexpr size_t kPaths = 128;
constexpr unsigned kBatch = 16;
constexpr size_t kQueuedSends = 8;

enum class Calls : uint8_t { sockets, io_uring, zero_copy };
constexpr std::array<std::string_view, 3> kCallNames{"sockets", "io_uring", "zero-copy"};

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int udp_socket() { return checked(socket(AF_INET6, SOCK_DGRAM, 0), "socket"); }

void set_option(int socket, int level, int name, int value) {
  checked(setsockopt(socket, level, name, &value, sizeof value), "setsockopt");
}

class Receiver {
 public:
  explicit Receiver(size_t burst) : batch_(burst > 1 ? 2 : kBatch) {
    set_option(socket_, SOL_SOCKET, SO_RCVBUF, 4 << 20);
    set_option(socket_, SOL_UDP, UDP_GRO, 1);
    socklen_t size = sizeof address_;
    checked(bind(socket_, reinterpret_cast<sockaddr*>(&address_), size), "bind");
    checked(getsockname(socket_, reinterpret_cast<sockaddr*>(&address_), &size), "getsockname");
  }

  const sockaddr_in6& address() const { return address_; }
  size_t received() const { return received_; }

  void run(const std::stop_token& stop) {
    std::vector<uint8_t> staging(kBatch * kMaxDatagram);
    std::array<iovec, kBatch> parts{};
    std::array<mmsghdr, kBatch> messages{};
    for (size_t i = 0; i < kBatch; ++i) {
      parts[i] = {&staging[i * kMaxDatagram], kMaxDatagram};
      messages[i].msg_hdr.msg_iov = &parts[i];
      messages[i].msg_hdr.msg_iovlen = 1;
    }
    while (!stop.stop_requested()) {
      const int arrived = recvmmsg(socket_, messages.data(), batch_, MSG_DONTWAIT, nullptr);
      for (int i = 0; i < arrived; ++i) place({&staging[i * kMaxDatagram], messages[i].msg_len});
    }
  }

  void run_on_ring(const std::stop_token& stop) {
    std::vector<uint8_t> staging(kBatch * kMaxDatagram);
    Ring().receive(
        socket_, staging, kMaxDatagram, [&] { return stop.stop_requested(); },
        [&](std::span<const uint8_t> datagram) { place(datagram); });
  }

 private:
  void place(std::span<const uint8_t> datagram) {
    size_t count = received_;
    for (; datagram.size() >= kPacket; datagram = datagram.subspan(kPacket)) {
      const uint32_t crc = mrc::wire::extend_crc32(0, datagram.first(kHeader + kPayload));
      if (std::memcmp(&crc, &datagram[kHeader + kPayload], sizeof crc) != 0) std::abort();
      std::memcpy(&target_[count++ * kPayload % kRegion], &datagram[kHeader], kPayload);
    }
    received_ = count;
  }

  unsigned batch_;
  int socket_ = udp_socket();
  sockaddr_in6 address_{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  std::vector<uint8_t> target_ = std::vector<uint8_t>(kRegion);
  std::atomic<size_t> received_{0};
};

class Sender {
 public:
  Sender(const sockaddr_in6& to, size_t burst, Calls calls) : burst_(burst), calls_(calls) {
    if (calls != Calls::sockets) ring_.emplace();
    for (int& path : paths_) {
      path = udp_socket();
      if (burst > 1) set_option(path, SOL_UDP, UDP_SEGMENT, kPacket);
      checked(connect(path, reinterpret_cast<const sockaddr*>(&to), sizeof to), "connect");
    }
  }

  size_t sent() const { return sent_; }

  void send() {
    if (!ring_) {
      checked(sendmsg(paths_[turn_++ % kPaths], &fill(bursts_[0]), 0), "sendmsg");
      return;
    }
    // Large bursts go one at a time, while the CRC has left them in the cache.
    for (Burst& burst : std::span{bursts_}.first(burst_ == 1 ? kQueuedSends : 1))
      ring_->queue_send(paths_[turn_++ % kPaths], fill(burst), calls_ == Calls::zero_copy);
    ring_->finish_sends();
  }

 private:
  struct Burst {
    std::array<uint32_t, kMaxBurst> crcs;
    std::array<iovec, 3 * kMaxBurst> parts;
    msghdr message;
  };

  const msghdr& fill(Burst& burst) {
    for (size_t i = 0; i < burst_; ++i) {
      uint8_t* payload = &source_[sent_++ * kPayload % kRegion];
      burst.crcs[i] = mrc::wire::extend_crc32(mrc::wire::extend_crc32(0, header_), {payload, kPayload});
      burst.parts[3 * i] = {header_.data(), kHeader};
      burst.parts[3 * i + 1] = {payload, kPayload};
      burst.parts[3 * i + 2] = {&burst.crcs[i], sizeof(uint32_t)};
    }
    burst.message = {.msg_iov = burst.parts.data(), .msg_iovlen = 3 * burst_};
    return burst.message;
  }

  size_t burst_;
  Calls calls_;
  size_t sent_ = 0;
  size_t turn_ = 0;
  std::vector<uint8_t> source_ = std::vector<uint8_t>(kRegion, 1);
  std::array<int, kPaths> paths_{};
  std::array<uint8_t, kHeader> header_{};
  std::array<Burst, kQueuedSends> bursts_{};
  std::optional<Ring> ring_;
};

double measure_gbps(size_t burst, double seconds, Calls calls) {
  using Clock = std::chrono::steady_clock;
  Receiver receiver(burst);
  Sender sender(receiver.address(), burst, calls);
  const std::jthread receiving([&](const std::stop_token& stop) {
    if (calls == Calls::sockets) return receiver.run(stop);
    receiver.run_on_ring(stop);
  });

  const auto start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  while (elapsed() < seconds) {
    if (sender.sent() - receiver.received() <= kWindow) sender.send();
  }
  return static_cast<double>(receiver.received() * kPayload * 8) / elapsed() / 1e9;
}

}  // namespace

int main(int argc, char** argv) {
  const size_t burst = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : kMaxBurst;
  const double seconds = argc > 2 ? std::strtod(argv[2], nullptr) : 2;
  const auto* const calls = std::find(kCallNames.begin(), kCallNames.end(), argc > 3 ? argv[3] : "sockets");
  if (argc > 4 || calls == kCallNames.end() || burst < 1 || burst > kMaxBurst || !(seconds > 0)) {
    std::fprintf(stderr, "usage: udp_ceiling [1..%zu [SECONDS [sockets|io_uring|zero-copy]]]\n", kMaxBurst);
    return 2;
  }
  try {
    std::printf("%.2f\n", measure_gbps(burst, seconds, static_cast<Calls>(calls - kCallNames.begin())));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "udp_ceiling: %s\n", error.what());
    return 1;
  }
}

#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <future>
#include <vector>

#include "base/core/random.hpp"
#include "device/rendezvous/meeting.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::transfer::test {

// The test stream from `offset` on, for at most `size` bytes. Its period is prime, so that no
// misplaced packet, chunk or ring can match.
inline std::span<const std::byte> pattern(uint64_t offset, size_t size) {
  constexpr size_t kPeriod = 1'000'003;
  static const std::vector<std::byte> twice = [] {
    std::vector<std::byte> bytes(2 * kPeriod);
    for (size_t index = 0; index < bytes.size(); ++index)
      bytes[index] = static_cast<std::byte>(mix(index % kPeriod));
    return bytes;
  }();
  return std::span(twice).subspan(offset % kPeriod, std::min(size, kPeriod));
}

struct PatternSource : Source {
  std::optional<size_t> read(std::span<std::byte> buffer) override {
    const size_t allowed = before_read();
    if (allowed == 0) return std::nullopt;
    const auto bytes = pattern(position, std::min<uint64_t>({buffer.size(), allowed, size - position}));
    std::memcpy(buffer.data(), bytes.data(), bytes.size());
    position += bytes.size();
    return bytes.size();
  }

  uint64_t size = 0;
  std::atomic<uint64_t> position = 0;
  // Returns how much may be read now.
  std::function<size_t()> before_read = [] { return SIZE_MAX; };
};

struct CheckingSink : Sink {
  size_t write(std::span<const std::byte> bytes) override {
    const auto expected = pattern(position, std::min(bytes.size(), before_write()));
    if (std::memcmp(bytes.data(), expected.data(), expected.size()) != 0) throw Error("wrong bytes");
    position += expected.size();
    return expected.size();
  }
  void sync() override { on_sync(); }
  void commit() override {
    on_commit();
    committed = true;
  }

  std::atomic<uint64_t> position = 0;
  bool committed = false;
  // Returns how much may be written now.
  std::function<size_t()> before_write = [] { return SIZE_MAX; };
  std::function<void()> on_sync = [] {};
  std::function<void()> on_commit = [] {};
};

inline Device loopback_device(unsigned planes, unsigned first_host) {
  DeviceOptions options{.planes = {}};
  for (unsigned plane = 0; plane < planes; ++plane)
    options.planes.push_back(fmt::format("127.0.0.{}", first_host + plane));
  return Device(options);
}

inline const std::string kSuccess = "no failure";

// One transfer between two devices. A test changes what it needs and calls run().
struct Transfer {
  static constexpr unsigned kPlanes = 4;

  explicit Transfer(uint64_t size) { source.size = size; }

  void run() {
    mrc::test::Meeting meeting = mrc::test::meet();
    auto receiving = std::async(std::launch::async, [&] {
      return mrc::test::failure_of([&] { receiver(std::move(meeting.listener)); });
    });
    senders_outcome = mrc::test::failure_of([&] { sender(std::move(meeting.caller)); });
    receivers_outcome = receiving.get();
  }

  static void set_loss(Device& device, double share) {
    for (unsigned plane = 0; plane < kPlanes; ++plane) device.inject_loss(plane, share);
  }

  PatternSource source;
  CheckingSink sink;
  Device senders_device = loopback_device(kPlanes, 10);
  Device receivers_device = loopback_device(kPlanes, 20);
  Options senders_options;
  Options receivers_options;
  std::function<void(Rendezvous)> sender = [this](Rendezvous rendezvous) {
    sent = send(source, senders_device, std::move(rendezvous), senders_options);
  };
  std::function<void(Rendezvous)> receiver = [this](Rendezvous rendezvous) {
    received = receive(sink, receivers_device, std::move(rendezvous), receivers_options);
  };

  Summary sent;
  Summary received;
  std::string senders_outcome;
  std::string receivers_outcome;
};

}  // namespace mrc::transfer::test

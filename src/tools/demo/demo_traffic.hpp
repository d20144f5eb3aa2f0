#pragma once

// What the demo's hosts do.

#include <atomic>
#include <cstdint>
#include <future>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/core/random.hpp"
#include "tools/lab/live_fabric.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::demo {

Device embedded_device(lab::LiveFabric& fabric, uint32_t nic);

// Random bytes from one device to another, on two threads of its own, until told to finish.
class NoiseStream {
 public:
  NoiseStream(Device& from, Device& to);
  ~NoiseStream() { abandoned_ = true; }

  // Throws Error if the stream has failed.
  void check();
  uint64_t delivered() const { return sink_.delivered; }
  // Since the last call.
  Duration take_longest_pause() { return sink_.longest_pause.exchange(0s); }
  // The sender's view, as of a tenth of a second ago.
  ConnectionStatistics connection();

  // Returns the sender's summary and the receiver's. Throws Error.
  std::pair<transfer::Summary, transfer::Summary> finish();

 private:
  struct Source : transfer::Source {
    std::optional<size_t> read(std::span<std::byte> buffer) override;

    Random random{1};
    std::atomic<bool> ended = false;
  };

  // Discards the bytes, which the stream's digest checks, and times their arrival.
  struct Sink : transfer::Sink {
    size_t write(std::span<const std::byte> bytes) override;

    std::optional<Time> last_write;
    std::atomic<uint64_t> delivered = 0;
    std::atomic<Duration> longest_pause{0s};
  };

  Source source_;
  Sink sink_;
  std::atomic<bool> abandoned_ = false;
  std::mutex mutex_;
  ConnectionStatistics connection_;
  std::shared_future<transfer::Summary> received_;
  std::shared_future<transfer::Summary> sent_;
};

// Several NICs that all write to one at the same moment.
class Incast {
 public:
  // Connects them. Throws Error.
  Incast(lab::LiveFabric& fabric, std::span<const uint32_t> nics, Device& target);

  // The devices' own threads do the rest.
  void start(uint64_t bytes_in_all);
  // Throws Error if a write has failed.
  bool finished();
  // Whether the target's memory holds what was written.
  bool intact() const;
  std::vector<DeviceStatistics> statistics() const;

 private:
  struct Sender {
    Device device;
    Connection connection;
    Connection far_end;
    uint64_t outstanding = 0;
  };

  std::vector<std::byte> source_;
  std::vector<std::byte> target_;
  Region region_;
  std::vector<Sender> senders_;
};

}  // namespace mrc::demo

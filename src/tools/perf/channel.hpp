#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/core/time.hpp"
#include "softmrc/device.hpp"
#include "tools/perf/plan.hpp"

namespace mrc::perf {

inline Time now() { return std::chrono::steady_clock::now().time_since_epoch(); }

// The QPs between the two ends. Beside the measured writes they carry the ends' own messages, so
// that a run outlives the rendezvous and its plane. Whatever polls throws Error if the peer is lost.
class Channel {
 public:
  struct Watch {
    Duration timeout;  // with a silent peer
    const std::atomic<bool>* interrupted = nullptr;
    std::function<void()> on_tick;  // ten times a second, from inside poll()
    bool sleeps = false;            // rather than spin, on cores that a fabric needs too
  };

  // Both ends construct one at once. The peer's writes land in `target`.
  Channel(Device& device, Rendezvous& rendezvous, const Plan& plan, ConnectionOptions options,
          std::span<std::byte> target, Watch watch);

  uint32_t qps() const { return static_cast<uint32_t>(connections_.size()); }
  ConnectionStatistics statistics() const { return connections_.front().statistics(); }

  // Needs room: at most the plan's depth may be outstanding on a QP.
  void write(uint32_t qp, std::span<const std::byte> data, uint64_t offset);
  // A write that the peer is told of.
  void ping(uint32_t qp, std::span<const std::byte> data, uint64_t offset);

  // Makes progress, and returns the QP of each write() that has completed.
  std::span<const uint32_t> poll();

  // True once for each ping that has landed. Only one is ever under way.
  bool take_ping() { return std::exchange(pinged_, false); }
  // The time, as of a few polls ago.
  Time recently() const { return recently_; }
  // Whether either end has been interrupted.
  bool stopping() const { return stopping_; }

  // Sends a plain value and waits for the one that the peer sends in the same turn.
  template <class T>
  T exchange(const T& mine) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Message));
    T theirs;
    std::memcpy(&theirs, exchange_bytes(std::as_bytes(std::span{&mine, 1})).data(), sizeof(T));
    return theirs;
  }
  bool peer_awaits_exchange() const { return messages_received_ > messages_sent_; }

  // Stays until the peer has the last message.
  void finish();

 private:
  static constexpr size_t kBatch = 256;
  using Message = std::array<std::byte, 8192>;

  // Both the id of a write that is not measured and, but for a heartbeat, its immediate.
  enum Signal : uint32_t { kPing = kMaxQps, kMessage, kStop, kHeartbeat };

  const Message& exchange_bytes(std::span<const std::byte> mine);
  void on_signal(const Completion& completion);
  void look_around();
  void check_peer();
  [[noreturn]] void fail(const Completion& completion) const;

  Device& device_;
  Watch watch_;
  bool shares_core_;

  Message outbox_{};
  std::array<Message, 2> inbox_{};  // taken in turns, because the peer may be one message ahead
  Region inbox_region_;
  Region target_region_;
  RemoteRegion peer_inbox_;
  RemoteRegion peer_target_;
  std::vector<Connection> connections_;

  std::array<Completion, kBatch> completions_;
  std::array<uint32_t, kBatch> completed_qps_{};
  uint64_t polls_ = 0;
  uint64_t messages_sent_ = 0;
  uint64_t messages_received_ = 0;
  bool pinged_ = false;
  bool outbox_busy_ = false;
  bool heartbeat_outstanding_ = false;
  bool stopping_ = false;
  Time recently_{};
  Time stop_by_ = kNever;
  Time next_tick_{};
  Time started_{};
};

}  // namespace mrc::perf

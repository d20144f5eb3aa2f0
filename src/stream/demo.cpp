#include "stream/demo.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cstring>
#include <future>
#include <utility>

#include "base/random.hpp"

namespace mrc::stream::demo {
namespace {

using Clock = std::chrono::steady_clock;

class NoiseSource : public Source {
 public:
  std::optional<size_t> read(std::span<std::byte> buffer) override {
    const size_t size = stopped_ ? 0 : buffer.size() / sizeof(uint64_t) * sizeof(uint64_t);
    Random random = random_;  // a copy, which the stores cannot alias
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
      const uint64_t word = random.next();
      std::memcpy(&buffer[offset], &word, sizeof word);
    }
    random_ = random;
    return size;
  }

  void stop() { stopped_ = true; }

 private:
  Random random_{1};
  bool stopped_ = false;
};

// Discards the bytes, which the stream's digest checks, and times their arrival.
class TimingSink : public Sink {
 public:
  size_t write(std::span<const std::byte> bytes) override {
    const Clock::time_point now = Clock::now();
    const Duration pause = now - std::exchange(last_write_, now).value_or(now);
    Duration longest = longest_pause_;
    while (pause > longest && !longest_pause_.compare_exchange_weak(longest, pause)) {
    }
    return bytes.size();
  }

  // Since the last call. Safe from any thread.
  Duration take_longest_pause() { return longest_pause_.exchange(0s); }

 private:
  std::optional<Clock::time_point> last_write_;
  std::atomic<Duration> longest_pause_{0s};
};

Device loopback_device(unsigned first_host) {
  DeviceOptions options{.planes = {}};
  for (unsigned plane = 0; plane < kPlanes; ++plane) {
    options.planes.push_back(fmt::format("127.0.0.{}", first_host + plane));
  }
  return Device(options);
}

class Drill {
 public:
  explicit Drill(const Plan& plan) : plan_(plan) {}

  Result run() {
    const RendezvousOptions meeting{.token = make_token()};
    Listener listener("127.0.0.1:0", meeting);
    auto accepted = std::async(std::launch::async, [&listener] { return listener.accept(); });
    Rendezvous calling = Rendezvous::dial(listener.address(), meeting);
    auto received = std::async(std::launch::async, [this, answering = accepted.get()]() mutable {
      return receive(sink_, receiver_, std::move(answering));
    });
    result_.sent = send(source_, sender_, std::move(calling),
                        {.interrupted = plan_.interrupted,
                         .on_progress = [this](const Progress& progress) { on_progress(progress); }});
    result_.received = received.get();
    close_phase(result_.sent.elapsed, result_.sent.bytes);
    return result_;
  }

 private:
  void on_progress(const Progress& progress) {
    const auto number = static_cast<int>(phase_);
    if (progress.elapsed >= plan_.duration * (number + 1) / 3) {
      if (phase_ == Phase::healed) {
        source_.stop();
      } else {
        enter(static_cast<Phase>(number + 1), progress);
      }
    }
    if (plan_.on_view) plan_.on_view(view(progress));
  }

  // In this order, so that the cut phase counts nothing that arrived while the plane worked.
  void enter(Phase phase, const Progress& progress) {
    if (phase == Phase::cut) set_loss(1);
    close_phase(progress.elapsed, progress.bytes);
    if (phase == Phase::healed) set_loss(0);
    phase_ = phase;
  }

  void set_loss(double share) {
    sender_.inject_loss(kCutPlane, share);
    receiver_.inject_loss(kCutPlane, share);
  }

  void close_phase(Duration elapsed, uint64_t bytes) {
    PhaseResult totals{elapsed, bytes, receiver_.statistics().planes[kCutPlane].received_bytes};
    for (const PlaneStatistics& plane : sender_.statistics().planes)
      totals.retransmitted += plane.retransmitted;
    const PhaseResult before = std::exchange(earlier_phases_, totals);
    result_.phases[static_cast<size_t>(phase_)] = {totals.length - before.length, totals.bytes - before.bytes,
                                                   totals.bytes_on_cut_plane - before.bytes_on_cut_plane,
                                                   totals.retransmitted - before.retransmitted,
                                                   sink_.take_longest_pause()};
  }

  View view(const Progress& progress) {
    const DeviceStatistics arrived = receiver_.statistics();
    const double seconds = to_seconds(progress.elapsed - std::exchange(viewed_at_, progress.elapsed));
    View view{phase_, progress.elapsed, progress.bytes};
    for (unsigned plane = 0; plane < kPlanes; ++plane) {
      const uint64_t bytes = arrived.planes[plane].received_bytes;
      const uint64_t fresh = bytes - std::exchange(viewed_bytes_[plane], bytes);
      view.planes.push_back({static_cast<double>(fresh) * 8 / seconds, progress.connection.planes[plane]});
    }
    return view;
  }

  const Plan& plan_;
  Device sender_ = loopback_device(10);
  Device receiver_ = loopback_device(20);
  NoiseSource source_;
  TimingSink sink_;
  Phase phase_ = Phase::healthy;
  PhaseResult earlier_phases_;
  Duration viewed_at_{};
  std::array<uint64_t, kPlanes> viewed_bytes_{};
  Result result_;
};

}  // namespace

double PhaseResult::bits_per_second() const {
  return length > 0s ? static_cast<double>(bytes) * 8 / to_seconds(length) : 0;
}

Result run(const Plan& plan) { return Drill(plan).run(); }

}  // namespace mrc::stream::demo

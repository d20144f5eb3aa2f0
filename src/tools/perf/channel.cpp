#include "tools/perf/channel.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <utility>

#include "base/core/check.hpp"
#include "base/core/units.hpp"

namespace mrc::perf {
namespace {

constexpr uint64_t kPollsPerClockReading = 32;
constexpr Duration kTick = 100ms;
constexpr Duration kLongestSleep = 10ms;
constexpr Duration kLongestFarewell = 2s;

// Beyond the depth: for signals, and for pings, whose acknowledgements trail their answers.
constexpr uint32_t kSpareQueueEntries = 64;

bool has_one_core() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1;
}

}  // namespace

Channel::Channel(Device& device, Rendezvous& rendezvous, const Plan& plan, ConnectionOptions options,
                 std::span<std::byte> target, Watch watch)
    : device_(device),
      watch_(std::move(watch)),
      shares_core_(has_one_core()),
      inbox_region_(device.expose(std::as_writable_bytes(std::span{inbox_}))),
      target_region_(device.expose(target)) {
  options.send_queue = plan.depth_at(plan.sizes().front()) + kSpareQueueEntries;
  connections_.reserve(plan.qps);
  for (uint32_t qp = 0; qp < plan.qps; ++qp) connections_.push_back(device.connect(rendezvous, options));
  peer_inbox_ = rendezvous.exchange(inbox_region_.remote());
  peer_target_ = rendezvous.exchange(target_region_.remote());
  started_ = recently_ = now();
}

void Channel::write(uint32_t qp, std::span<const std::byte> data, uint64_t offset) {
  const bool posted = connections_[qp].write(data, peer_target_, {.offset = offset, .id = qp});
  MRC_CHECK(posted);
}

void Channel::ping(uint32_t qp, std::span<const std::byte> data, uint64_t offset) {
  const WriteOptions options{.offset = offset, .id = kPing, .immediate = kPing};
  while (!connections_[qp].write(data, peer_target_, options)) poll();
}

std::span<const uint32_t> Channel::poll() {
  const size_t count = watch_.sleeps ? device_.wait(completions_, kLongestSleep) : device_.poll(completions_);
  size_t writes = 0;
  for (const Completion& completion : std::span{completions_}.first(count)) {
    if (completion.status != Status::success) [[unlikely]] {
      fail(completion);
    } else if (completion.kind == Completion::Kind::write && completion.id < kMaxQps) {
      completed_qps_[writes++] = static_cast<uint32_t>(completion.id);
    } else {
      on_signal(completion);
    }
  }
  if (watch_.sleeps || ++polls_ % kPollsPerClockReading == 0) look_around();
  if (count == 0 && shares_core_) sched_yield();
  return std::span{completed_qps_}.first(writes);
}

void Channel::on_signal(const Completion& completion) {
  if (completion.kind == Completion::Kind::write) {
    if (completion.id == kMessage) outbox_busy_ = false;
    if (completion.id == kHeartbeat) heartbeat_outstanding_ = false;
    return;
  }
  if (completion.immediate == kPing) pinged_ = true;
  if (completion.immediate == kMessage) ++messages_received_;
  if (completion.immediate == kStop) stopping_ = true;
}

void Channel::look_around() {
  recently_ = now();
  if (!stopping_ && watch_.interrupted != nullptr && *watch_.interrupted) {
    stopping_ = connections_.front().write({}, peer_inbox_, {.id = kStop, .immediate = kStop});
  }
  if (stopping_) stop_by_ = std::min(stop_by_, recently_ + watch_.timeout);
  if (recently_ > stop_by_) throw Error("interrupted, and the outstanding writes did not finish in time");
  if (recently_ < next_tick_) return;
  next_tick_ = recently_ + kTick;
  watch_.on_tick();
  check_peer();
}

// A peer that is checking its memory has nothing to say, but its device still acknowledges a write.
void Channel::check_peer() {
  const auto silent_for = [this](Duration span) {
    return recently_ - started_ > span && std::ranges::all_of(connections_, [span](const Connection& qp) {
             return qp.statistics().silence > span;
           });
  };
  if (!silent_for(watch_.timeout / 4)) return;
  if (!heartbeat_outstanding_) {
    heartbeat_outstanding_ = connections_.front().write({}, peer_inbox_, {.id = kHeartbeat});
    if (heartbeat_outstanding_) return;
  }
  if (silent_for(watch_.timeout)) {
    throw Error(fmt::format("the peer {} has been silent for {}: it has ended, or every plane is down",
                            statistics().planes.front().peer_address, format_duration(watch_.timeout)));
  }
}

void Channel::fail(const Completion& completion) const {
  const auto failed = std::ranges::find(connections_, completion.connection, &Connection::id);
  const std::string failure = failed != connections_.end() ? failed->failure() : "";
  throw Error(failure.empty() ? describe(completion.status) : failure);
}

const Channel::Message& Channel::exchange_bytes(std::span<const std::byte> mine) {
  while (outbox_busy_) poll();
  std::ranges::copy(mine, outbox_.begin());
  const size_t turn = messages_sent_++ % inbox_.size();
  const WriteOptions options{.offset = turn * sizeof(Message), .id = kMessage, .immediate = kMessage};
  while (!connections_.front().write(std::span{outbox_}.first(mine.size()), peer_inbox_, options)) poll();
  outbox_busy_ = true;
  while (messages_received_ < messages_sent_) poll();
  return inbox_[turn];
}

// The peer leaves as soon as it is content, so if its last acknowledgement is lost none will follow.
void Channel::finish() {
  const Time deadline = now() + kLongestFarewell;
  while (outbox_busy_ && now() < deadline) {
    const size_t count = device_.wait(completions_, kTick);
    for (const Completion& completion : std::span{completions_}.first(count)) on_signal(completion);
  }
}

}  // namespace mrc::perf

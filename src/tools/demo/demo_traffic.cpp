#include "tools/demo/demo_traffic.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/os/clock.hpp"
#include "device/rendezvous/local_meeting.hpp"
#include "tools/lab/embedded_fabric.hpp"

namespace mrc::demo {
namespace {

// Each incast sender writes its own part of the memory, again and again.
constexpr size_t kIncastWrite = 1 << 20;

// Returns how many bytes it filled: all but those after the last whole word.
size_t fill_with_noise(std::span<std::byte> buffer, Random& source) {
  const size_t size = buffer.size() / sizeof(uint64_t) * sizeof(uint64_t);
  Random random = source;  // a copy, which the stores cannot alias
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    const uint64_t word = random.next();
    std::memcpy(&buffer[offset], &word, sizeof word);
  }
  source = random;
  return size;
}

}  // namespace

Device embedded_device(lab::LiveFabric& fabric, uint32_t nic) {
  return Device({.attachment = embed_nic(fabric, nic)});
}

std::optional<size_t> NoiseStream::Source::read(std::span<std::byte> buffer) {
  return ended ? 0 : fill_with_noise(buffer, random);
}

size_t NoiseStream::Sink::write(std::span<const std::byte> bytes) {
  const Time now = monotonic_now();
  const Duration pause = now - std::exchange(last_write, now).value_or(now);
  for (Duration longest = longest_pause;
       pause > longest && !longest_pause.compare_exchange_weak(longest, pause);) {
  }
  delivered += bytes.size();
  return bytes.size();
}

NoiseStream::NoiseStream(Device& from, Device& to) {
  auto [calling, answering] = device::meet_in_process();
  transfer::Options options{.interrupted = &abandoned_};
  received_ = std::async(std::launch::async, transfer::receive, std::ref(sink_), std::ref(to),
                         std::move(answering), options);
  options.on_progress = [this](const transfer::Progress& progress) {
    const std::scoped_lock lock(mutex_);
    connection_ = progress.connection;
  };
  sent_ = std::async(std::launch::async, transfer::send, std::ref(source_), std::ref(from),
                     std::move(calling), options);
}

void NoiseStream::check() {
  if (sent_.wait_for(0s) == std::future_status::ready) sent_.get();
}

ConnectionStatistics NoiseStream::connection() {
  const std::scoped_lock lock(mutex_);
  return connection_;
}

std::pair<transfer::Summary, transfer::Summary> NoiseStream::finish() {
  source_.ended = true;
  return {sent_.get(), received_.get()};
}

Incast::Incast(lab::LiveFabric& fabric, std::span<const uint32_t> nics, Device& target)
    : source_(nics.size() * kIncastWrite), target_(source_.size()), region_(target.expose(target_)) {
  Random random(2);
  fill_with_noise(source_, random);
  for (const uint32_t nic : nics) {
    Device device = embedded_device(fabric, nic);
    auto ends = device::meet_in_process();
    auto far_end = std::async(std::launch::async, [&] { return target.connect(ends.second); });
    Connection connection = device.connect(ends.first);
    senders_.push_back({std::move(device), std::move(connection), far_end.get()});
  }
}

void Incast::start(uint64_t bytes_in_all) {
  const uint64_t rounds = std::max<uint64_t>(bytes_in_all / source_.size(), 1);
  for (uint64_t round = 0; round < rounds; ++round) {
    for (size_t index = 0; index < senders_.size(); ++index) {
      const size_t offset = index * kIncastWrite;
      Sender& sender = senders_[index];
      if (sender.connection.write(std::span(source_).subspan(offset, kIncastWrite), region_.remote(),
                                  {offset}))
        ++sender.outstanding;
    }
  }
}

bool Incast::finished() {
  std::array<Completion, 256> completions;
  for (Sender& sender : senders_) {
    if (sender.outstanding == 0) continue;
    const size_t count = sender.device.poll(completions);
    for (const Completion& completion : std::span(completions).first(count))
      if (completion.status != Status::success) throw Error("the incast: " + sender.connection.failure());
    sender.outstanding -= count;
  }
  return std::all_of(senders_.begin(), senders_.end(),
                     [](const Sender& sender) { return sender.outstanding == 0; });
}

bool Incast::intact() const { return source_ == target_; }

std::vector<DeviceStatistics> Incast::statistics() const {
  std::vector<DeviceStatistics> all;
  all.reserve(senders_.size());
  for (const Sender& sender : senders_) all.push_back(sender.device.statistics());
  return all;
}

}  // namespace mrc::demo

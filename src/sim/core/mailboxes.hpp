#pragma once

// Packets on links, kept by the station that they are going to. This takes the place of an event queue:
// they are appended in any order, and sorted in one go when the station runs.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <span>
#include <vector>

#include "base/core/prefetch.hpp"
#include "sim/core/arrival.hpp"
#include "sim/core/pool.hpp"

namespace mrc::sim {

// A station's lanes, such as the egress ports of a switch, do not affect each other.
template <class Packet>
concept Mail = std::is_trivial_v<Packet> && requires(const Packet& packet) {
  { packet.arrival } -> std::convertible_to<Arrival>;
  { packet.lane() } -> std::same_as<uint32_t>;
};

struct Lanes {
  uint32_t first = 0;
  uint32_t count = 1;
};

// Nobody may post to a station while another thread collects from it.
template <Mail Packet>
class Mailboxes {
  struct Chunk;
  struct Box;

 public:
  // What one thread owns.
  class alignas(64) ThreadMail {
    friend class Mailboxes;
    std::vector<Box> boxes;  // by station
    typename Pool<Chunk>::Stock stock;
    std::vector<Packet> sorted;
    std::vector<uint32_t> bucket_of;  // each packet
    std::vector<uint32_t> buckets;
  };

  Mailboxes(uint32_t stations, unsigned threads) : by_thread_(threads) {
    for (ThreadMail& each : by_thread_) each.boxes.resize(stations);
  }

  uint32_t stations() const { return static_cast<uint32_t>(by_thread_.front().boxes.size()); }
  ThreadMail& own(unsigned thread) { return by_thread_[thread]; }

  void post(ThreadMail& own, uint32_t station, const Packet& packet) {
    slot(own, station, packet.arrival.time()) = packet;
  }

  // For a packet that the caller then writes in place. Copying one that has just been changed stalls.
  [[gnu::always_inline]] Packet& slot(ThreadMail& own, uint32_t station, Ticks arrival) {
    Box& box = own.boxes[station];
    if (box.room == 0) [[unlikely]]
      extend(own, box);
    box.earliest = std::min(box.earliest, arrival);
    return box.newest->packets[kChunk - box.room--];
  }

  Ticks earliest(uint32_t station) const {
    Ticks time = kNoTicks;
    for (const ThreadMail& each : by_thread_) time = std::min(time, each.boxes[station].earliest);
    return time;
  }

  size_t count(uint32_t station) const {
    size_t total = 0;
    for (const ThreadMail& each : by_thread_) total += each.boxes[station].size();
    return total;
  }

  void clear(ThreadMail& own, uint32_t station) {
    for (ThreadMail& each : by_thread_) clear(own, each.boxes[station]);
  }

  // Takes what arrives before `until`, in order of lane and then of arrival. Valid until the next call with
  // `own`.
  std::span<const Packet> collect(ThreadMail& own, uint32_t station, Lanes lanes, Ticks until) {
    const Ticks from = earliest(station);
    if (from >= until) return {};
    const size_t total = count(station);
    if (own.sorted.size() < total) {
      own.sorted.resize(total + total / 4);
      own.bucket_of.resize(own.sorted.size());
    }

    const size_t due = total < kFew + lanes.count / 16 ? sort_few(own, station, until)
                                                       : sort_many(own, station, lanes, from, until, total);
    clear(own, station);
    for (size_t at = due; at < total; ++at) post(own, station, own.sorted[at]);
    return {own.sorted.data(), due};
  }

  template <bool kCold = true, class Visit>
  void for_each(uint32_t station, Visit visit) const {
    for (const ThreadMail& each : by_thread_) {
      const Box& box = each.boxes[station];
      uint32_t count = kChunk - box.room;
      for (const Chunk* chunk = box.newest; chunk != nullptr; chunk = chunk->older, count = kChunk) {
        const Chunk* ahead = chunk->older != nullptr ? chunk->older : chunk;
        if constexpr (kCold) prefetch(&ahead->older);
        for (uint32_t at = 0; at < count; ++at) {
          if constexpr (kCold) __builtin_prefetch(&ahead->packets[at]);
          visit(chunk->packets[at]);
        }
      }
    }
  }

 private:
  static constexpr uint32_t kChunk = (2048 - 16) / sizeof(Packet);
  static constexpr size_t kFew = 6;
  static constexpr ptrdiff_t kFarOut = 32;

  struct alignas(64) Chunk {
    std::array<Packet, kChunk> packets;
    Chunk* older;
    uint32_t slot;
  };

  struct Box {
    Chunk* newest = nullptr;
    Ticks earliest = kNoTicks;
    uint32_t room = 0;  // in the newest chunk
    uint32_t chunks = 0;

    size_t size() const { return size_t{chunks} * kChunk - room; }
  };

  static bool precedes(const Packet& a, const Packet& b) {
    return a.lane() != b.lane() ? a.lane() < b.lane() : a.arrival.key() < b.arrival.key();
  }

  [[gnu::noinline]] void extend(ThreadMail& own, Box& box) {
    const uint32_t slot = chunks_.take(own.stock);
    Chunk& chunk = chunks_[slot];
    chunk.older = box.newest;
    chunk.slot = slot;
    box.newest = &chunk;
    box.room = kChunk;
    ++box.chunks;
  }

  void clear(ThreadMail& own, Box& box) {
    if (box.newest == nullptr) return;
    for (const Chunk* chunk = box.newest; chunk != nullptr;) {
      const uint32_t slot = chunk->slot;
      chunk = chunk->older;
      chunks_.give(own.stock, slot);
    }
    box = {};
  }

  // These put what is due first, and return how many that is.

  size_t sort_few(ThreadMail& own, uint32_t station, Ticks until) const {
    Packet* const first = own.sorted.data();
    Packet* last = first;
    for_each(station, [&](const Packet& packet) { *last++ = packet; });
    last = std::partition(first, last, [&](const Packet& packet) { return packet.arrival.time() < until; });
    std::sort(first, last, [](const Packet& a, const Packet& b) { return precedes(a, b); });
    return last - first;
  }

  // A counting sort by lane and slice of time leaves few packets out of place.
  size_t sort_many(ThreadMail& own, uint32_t station, Lanes lanes, Ticks from, Ticks until,
                   size_t total) const {
    const auto slice_bits = static_cast<int>(std::bit_width(total / lanes.count));
    const auto span_bits =
        static_cast<int>(std::bit_width(static_cast<uint64_t>((until - from).count() - 1)));
    const int shift = std::max(span_bits - slice_bits, 0);
    const auto slices = static_cast<uint32_t>(((until - from).count() - 1) >> shift) + 1;
    const uint32_t not_due = lanes.count * slices;

    own.buckets.assign(not_due + 1, 0);
    uint32_t* const next = own.buckets.data();
    uint32_t* bucket_of = own.bucket_of.data();
    const uint64_t first_key = Arrival::at(from, 0).key();
    const uint64_t keys_due = Arrival::at(until, 0).key() - first_key;
    for_each(station, [=, &bucket_of](const Packet& packet) {
      const uint64_t key = packet.arrival.key() - first_key;
      const uint32_t bucket =
          (packet.lane() - lanes.first) * slices + static_cast<uint32_t>(key >> (shift + kPortBits));
      ++next[*bucket_of++ = key < keys_due ? bucket : not_due];
    });
    uint32_t due = 0;
    for (uint32_t bucket = 0; bucket < not_due; ++bucket) due += std::exchange(next[bucket], due);
    next[not_due] = due;
    Packet* const sorted = own.sorted.data();
    bucket_of = own.bucket_of.data();
    for_each<false>(station,
                    [=, &bucket_of](const Packet& packet) { sorted[next[*bucket_of++]++] = packet; });

    for (uint32_t lane = 0, start = 0; lane < lanes.count; ++lane) {
      const uint32_t end = next[(lane + 1) * slices - 1];
      sort_nearly_sorted(sorted + std::exchange(start, end), sorted + end);
    }
    return due;
  }

  static void sort_nearly_sorted(Packet* first, Packet* last) {
    for (Packet* at = first + 1; at < last; ++at) {
      const uint64_t key = at->arrival.key();
      if (at[-1].arrival.key() < key) continue;
      if (at - first > kFarOut && at[-kFarOut].arrival.key() > key) {
        return std::sort(first, last,
                         [](const Packet& a, const Packet& b) { return a.arrival.key() < b.arrival.key(); });
      }
      const Packet packet = *at;
      Packet* place = at;
      do {
        *place = place[-1];
      } while (--place > first && place[-1].arrival.key() > key);
      *place = packet;
    }
  }

  Pool<Chunk> chunks_;
  std::vector<ThreadMail> by_thread_;
};

}  // namespace mrc::sim

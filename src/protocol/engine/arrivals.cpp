#include "protocol/engine/arrivals.hpp"

#include <algorithm>
#include <bit>

namespace mrc::engine {
namespace {

uint64_t low_bits(int64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

}  // namespace

void Arrivals::advance(int count) {
  expected_ += count;
  if (out_of_order_ == 0) {
    highest_ = expected_ - 1;
    while (!words_.empty()) words_.pop_front();
  } else if ((expected_ & 63) == 0) {
    words_.pop_front();
  }
}

Arrivals::Run Arrivals::take_run(int most_packets) {
  Word& first = words_.front();
  const int shift = static_cast<int>(expected_ & 63);
  const int contiguous = std::countr_one(first.arrived >> shift);
  const int to_message_end = std::countr_zero(first.ends_message >> shift) + 1;
  const int count = std::min({contiguous, to_message_end, most_packets});
  const uint64_t taken = low_bits(count) << shift;
  const Run run{.ends_message = count == to_message_end, .asked = (first.asked & taken) != 0};
  first.unreported &= ~taken;
  out_of_order_ -= count;
  advance(count);
  return run;
}

void Arrivals::hold(Seq seq, bool ends_message, bool asked) {
  while (words_.size() <= index(seq)) words_.push_back({});
  Word& held = word(seq);
  held.arrived |= bit(seq);
  held.unreported |= bit(seq);
  if (ends_message) held.ends_message |= bit(seq);
  if (asked) held.asked |= bit(seq);
  highest_ = std::max(highest_, seq);
  ++out_of_order_;
}

void Arrivals::mark_reported(Seq seq) {
  if (seq >= expected_ && seq <= highest_) word(seq).unreported &= ~bit(seq);
}

Seq Arrivals::lowest_unreported() const {
  for (uint32_t at = 0; at < words_.size(); ++at) {
    if (const uint64_t bits = words_[at].unreported)
      return (expected_ & ~Seq{63}) + Seq{at} * 64 + std::countr_zero(bits);
  }
  return highest_ + 1;
}

Arrivals::Report Arrivals::report(bool review, Seq window) {
  const Seq cumulative = expected_ - 1;
  if (out_of_order_ == 0) return {cumulative, 1};

  // The standard's bitmap stops short of the highest packet, which is safe only once a SACK has named it.
  const bool highest_known = (word(highest_).unreported & bit(highest_)) == 0;
  const Seq newest = std::min(highest_ - (highest_known ? 64 : 63), cumulative + window - 64);
  const Seq lowest = lowest_unreported();
  Report result{.base = std::max(std::min(lowest, newest), cumulative)};
  if (review && lowest > highest_) result.base = cumulative;
  if (result.base == cumulative) result.bitmap = 1;

  const Seq end = std::min(result.base + 64, highest_ + 1);
  for (Seq seq = std::max(result.base, expected_); seq < end; seq = (seq | 63) + 1) {
    Word& covered = word(seq);
    const uint64_t mask = low_bits(end - seq) << (seq & 63);
    result.bitmap |= (covered.arrived & mask) >> (seq & 63) << (seq - result.base);
    covered.unreported &= ~mask;
  }
  return result;
}

}  // namespace mrc::engine

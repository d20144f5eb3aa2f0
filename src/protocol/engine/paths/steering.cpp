#include "protocol/engine/paths/steering.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace mrc::engine {
namespace {

// Lateness, in the plane's usual RTTs. At full load every queue fills now and then, and steering by that
// spoils an even spray, which fills more of them. So unless the fabric is calm, only what no healthy queue
// explains counts.
constexpr float kLateWhenCalm = 0.25F;
constexpr float kWorthSkipping = 0.125F;
constexpr float kLate = 1.5F;
constexpr float kPrompt = 1;
constexpr float kLatenessOfLoss = 2;
constexpr float kCalmBelow = 0.05F;
constexpr float kCongestedFrom = 0.5F;
constexpr float kReportsRemembered = 32;

// A throttle's gap, in usual RTTs. The longest is also how long a repaired route may go unnoticed.
constexpr float kShortestThrottle = 0.25F;
constexpr float kLongestMildThrottle = 5.5F;  // for lateness that only a calm fabric shows
constexpr float kLongestThrottle = 16;
constexpr float kTightening = 4;
constexpr float kEasing = 16;

constexpr size_t kMostThrottles = 64;
constexpr int kRoutesTried = 8;

}  // namespace

Steering::Steering(PathSet& paths, const QpConfig& qp)
    : Balancer(paths, qp),
      planes_(paths.nic_config().ports, {.usual_rtt = static_cast<float>(qp.congestion.base_rtt.count())}) {}

Steering::Slot Steering::choose(Time now, PortMask ready, Slot avoid) {
  // A port that is always ready must not draw packets onto a plane that is slow further on.
  const PortMask usable = paths().planes();
  const bool few_are_full =
      (usable & full_) == 0 || 2 * std::popcount(usable & full_) <= std::popcount(usable);
  const PortMask candidates = paths().apart_from(avoid, usable & ready & (few_are_full ? ~full_ : usable));
  if (candidates == 0) return PathSet::kNoSlot;

  const unsigned plane = choose_plane(candidates);
  Slot slot = paths().walk(plane, avoid);
  for (int tried = 1; !throttles_.empty() && !admits(now, slot) && tried < kRoutesTried; ++tried)
    slot = paths().walk(plane, avoid);
  return slot;
}

// Planes take turns, but one that holds clearly more than its share is slow or dead, and waits.
unsigned Steering::choose_plane(PortMask candidates) const {
  const uint32_t count = std::popcount(paths().planes());
  const uint32_t generous_total = in_flight_ + in_flight_ / 8 + count;
  for (PortMask left = candidates; left != 0;) {
    const unsigned candidate = paths().next_plane(left);
    if (planes_[candidate].in_flight * count <= generous_total) return candidate;
    left &= ~port_bit(candidate);
  }
  return paths().next_plane(candidates);
}

void Steering::on_sent(Slot slot) {
  const unsigned number = paths().plane(slot);
  Plane& plane = planes_[number];
  if (++plane.in_flight >= plane.limit) full_ |= port_bit(number);
  ++in_flight_;
}

void Steering::on_settled(Slot slot, Duration age, bool plane_lags) {
  const unsigned number = paths().plane(slot);
  Plane& plane = planes_[number];
  const bool keeps_up = age != kNever && !plane_lags;
  const int limit = keeps_up ? plane.limit + 1 : std::min<int>(plane.limit, 2 * plane.in_flight) - 2;
  plane.limit = static_cast<uint16_t>(std::clamp(limit, 1, 0xffff));
  full_ = --plane.in_flight >= plane.limit ? full_ | port_bit(number) : full_ & ~port_bit(number);
  --in_flight_;
  if (!throttles_.empty() && age != kNever && lateness(slot, age) <= (is_calm() ? kLateWhenCalm : kPrompt))
    ease(slot);
}

void Steering::on_report(Time now, const PathReport& report) {
  using enum PathReport::Kind;
  float late = report.rtt ? lateness(report.slot, *report.rtt) : 0;
  if (report.kind == lost) {
    late = kLatenessOfLoss;
  } else if (report.kind == trimmed) {
    // A full queue is a round trip long. If even the header that overtook it was late, its link is slow.
    late = 1 + kTightening * std::max(late, 0.0F);
  } else if (report.rtt) {
    float& usual = planes_[paths().plane(report.slot)].usual_rtt;
    const auto rtt = static_cast<float>(report.rtt->count());
    usual += rtt < usual ? (rtt - usual) / 2 : std::min(rtt - usual, usual + 1) / 16;
  }

  const bool calm = is_calm();
  const bool bad = report.kind != unmarked;
  const uint16_t route = paths().route(report.slot);
  const bool repeated = bad && std::exchange(last_bad_route_, route) == route;
  scattered_ += ((bad && !repeated ? 1.0F : 0.0F) - scattered_) / kReportsRemembered;
  if (scattered_ < 1e-6F) scattered_ = 0;  // before it becomes denormal, and slow
  // If moving traffic off one route has crowded another, there was no room for it.
  const auto is_mild = [route](const Throttle& each) {
    return each.route != route && each.gap <= kLongestMildThrottle;
  };
  if (bad && !repeated && std::erase_if(throttles_, is_mild) > 0) scattered_ = 1;
  if (late > kLate || (late > kLateWhenCalm && is_calm() && (repeated || shuns(report.slot))))
    tighten(now, report.slot, late);
  // Where an EV's turn comes only every few round trips, a skip comes late, and needs more reason.
  const float enough = 3 * in_flight_ >= paths().size() ? kWorthSkipping : scattered_;
  const bool stands_out = calm || (late > enough && scattered_ < kCongestedFrom);
  if (stands_out && bad && report.kind != lost) paths().skip(report.slot);
}

Duration Steering::usual_rtts(Slot slot, float count) const {
  return Duration{static_cast<int64_t>(planes_[paths().plane(slot)].usual_rtt * count)};
}

float Steering::lateness(Slot slot, Duration rtt) const {
  const auto excess = static_cast<float>((rtt - paths().nic_config().jitter).count());
  return excess / (planes_[paths().plane(slot)].usual_rtt + 1) - 1;
}

bool Steering::is_calm() const { return scattered_ < kCalmBelow; }

size_t Steering::find_throttle(Slot slot) const {
  return std::ranges::find(throttles_, paths().route(slot), &Throttle::route) - throttles_.begin();
}

[[gnu::noinline]] bool Steering::admits(Time now, Slot slot) {
  const size_t at = find_throttle(slot);
  if (at == throttles_.size()) return true;
  Throttle& throttle = throttles_[at];
  if (now < throttle.next) return false;
  throttle.next = now + usual_rtts(slot, throttle.gap);
  return true;
}

[[gnu::noinline]] void Steering::tighten(Time now, Slot slot, float lateness) {
  const size_t at = find_throttle(slot);
  if (at == kMostThrottles) return;
  if (at == throttles_.size()) throttles_.push_back({.route = paths().route(slot)});
  Throttle& throttle = throttles_[at];
  const float longest = lateness > kLate ? kLongestThrottle : std::max(throttle.gap, kLongestMildThrottle);
  throttle.gap = std::min(kTightening * std::max(throttle.gap, lateness), longest);
  throttle.next = now + usual_rtts(slot, throttle.gap);
}

[[gnu::noinline]] void Steering::ease(Slot slot) {
  const size_t at = find_throttle(slot);
  if (at == throttles_.size()) return;
  Throttle& throttle = throttles_[at];
  throttle.next -= usual_rtts(slot, throttle.gap - throttle.gap / kEasing);
  throttle.gap /= kEasing;
  if (throttle.gap >= kShortestThrottle) return;
  throttle = throttles_.back();
  throttles_.pop_back();
}

}  // namespace mrc::engine

#include "fabric/model/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "fabric/model/switch_table.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric {
namespace {

constexpr std::array<std::string_view, 6> kKindNames{"down", "silent", "flap", "loss", "slow", "reboot"};
constexpr Duration kShortestPeriod = 2ns;

bool is_switch(const Element& element) {
  return element.kind == Element::Kind::node && element.node.tier != Tier::nic;
}

Time later(Time time, Duration span) { return span < kNever - time ? time + span : kNever; }

bool in_force_at(const Fault& fault, Time now) { return fault.at <= now && now < fault.until; }

// The time without carrier that holds `now` or comes next, for a flap or reboot that is in force.
struct Outage {
  Time from;
  Time to;
};

Outage outage_of(const Fault& fault, Time now) {
  if (fault.kind == FaultKind::reboot) {
    const Duration quarter = (fault.until - fault.at) / 4;
    return {fault.at + quarter, fault.until - quarter};
  }
  const Duration period = fault.period.value_or(kShortestPeriod);
  const Duration down_for = fault.down_for.value_or(period / 2);
  const Duration phase = (now - fault.at) % period;
  const Time from = phase < down_for ? now - phase : later(now - phase, period);
  return {from, later(from, down_for)};
}

// A packet that crosses a switch or a plane uses several of its links, and must be at risk on only one.
bool bears_loss(const Topology& topology, const Element& where, PortId port) {
  if (where.kind == Element::Kind::all || where.kind == Element::Kind::plane)
    return topology.is_last_hop(port);
  return !is_switch(where) || where.node == port.node;
}

void add_loss(LinkCondition& condition, double share) {
  condition.drop_share = share == 1 ? 1 : condition.drop_share + (1 - condition.drop_share) * share;
}

void apply(const Fault& fault, Time now, LinkCondition& condition) {
  switch (fault.kind) {
    case FaultKind::down: condition.carrier = false; return;
    case FaultKind::silent: return add_loss(condition, 1);
    case FaultKind::loss: return add_loss(condition, fault.loss);
    case FaultKind::slow: condition.rate_factor *= fault.speed; return;
    case FaultKind::reboot: add_loss(condition, 1); break;
    case FaultKind::flap: break;
  }
  const Outage outage = outage_of(fault, now);
  if (outage.from <= now && now < outage.to) condition.carrier = false;
}

}  // namespace

Time next_change_of(const Fault& fault, Time now) {
  if (now < fault.at) return fault.at;
  if (now >= fault.until) return kNever;
  if (fault.kind != FaultKind::flap && fault.kind != FaultKind::reboot) return fault.until;
  const Outage outage = outage_of(fault, now);
  if (now >= outage.to) return fault.until;
  return std::min(now < outage.from ? outage.from : outage.to, fault.until);
}

FaultKind parse_fault_kind(std::string_view name) {
  const auto* found = std::find(kKindNames.begin(), kKindNames.end(), name);
  if (found == kKindNames.end())
    throw BadInput(fmt::format("{} is not a kind of fault; {}", in_quotes(name), suggest(name, kKindNames)));
  return static_cast<FaultKind>(found - kKindNames.begin());
}

std::string_view to_string(FaultKind kind) { return kKindNames[static_cast<size_t>(kind)]; }

void check_fault(const Fault& fault) {
  if (fault.at < Time{}) throw BadInput("a fault cannot start before time 0");
  if (fault.until <= fault.at) {
    throw BadInput(fmt::format("the fault would end at {}, which is not after its start at {}",
                               format_duration(fault.until), format_duration(fault.at)));
  }
  if (fault.kind == FaultKind::reboot && !is_switch(fault.where))
    throw BadInput(
        fmt::format("only a switch can reboot, and {} is not one; use down", to_string(fault.where)));
  if (!(fault.loss >= 0 && fault.loss <= 1)) throw BadInput("loss must be from 0% to 100%");
  if (!(fault.speed > 0 && fault.speed <= 1))
    throw BadInput("a slow link must keep more than none of its rate, and at most all of it");
  if (fault.period && *fault.period < kShortestPeriod) throw BadInput("a flap's period must be at least 2ns");
  if (fault.down_for && (*fault.down_for <= 0ns || *fault.down_for >= fault.period.value_or(kNever)))
    throw BadInput("down_for must be more than 0 and less than the period");
}

std::string to_string(const Fault& fault) {
  std::string text = fmt::format("{} {}", to_string(fault.where), to_string(fault.kind));
  if (fault.kind == FaultKind::loss) text += fmt::format(" {:g}%", fault.loss * 100);
  if (fault.kind == FaultKind::slow) text += fmt::format(" {:g}%", fault.speed * 100);
  if (fault.kind == FaultKind::flap && fault.period) text += " every " + format_duration(*fault.period);
  return text;
}

size_t Faults::Hash::operator()(const Element& element) const {
  return hash_seed(element.node,
                   uint64_t{element.upper} << 32 | element.part << 8 | static_cast<uint8_t>(element.kind));
}

void Faults::inject(Fault fault) {
  check_fault(fault);
  if (fault.kind == FaultKind::reboot && fault.until == kNever) fault.until = later(fault.at, times_.reboot);
  if (fault.kind == FaultKind::flap) {
    if (!fault.period)
      fault.period = fault.down_for ? later(*fault.down_for, *fault.down_for) : times_.flap_period;
    if (!fault.down_for) fault.down_for = *fault.period / 2;
  }
  // By their starts, so that condition() can pass over all that have not begun.
  std::vector<size_t>& others = by_element_[fault.where];
  const auto is_before = [this](Time start, size_t other) { return start < faults_[other].at; };
  others.insert(std::upper_bound(others.begin(), others.end(), fault.at, is_before), faults_.size());
  faults_.push_back(fault);
}

std::vector<Fault> Faults::heal(const Element& where, Time now) {
  std::vector<Fault> healed;
  by_element_.clear();
  for (const Fault& fault : std::exchange(faults_, {})) {
    if (fault.at > now || !contains(topology_, where, fault.where))
      inject(fault);
    else if (now < fault.until)
      healed.push_back(fault);
  }
  return healed;
}

LinkCondition Faults::condition(PortId port, Time now) const {
  LinkCondition condition;
  if (faults_.empty()) return condition;
  for (const Element& element : elements_over(topology_, port)) {
    const auto found = by_element_.find(element);
    if (found == by_element_.end()) continue;
    for (const size_t index : found->second) {
      const Fault& fault = faults_[index];
      if (fault.at > now) break;
      if (in_force_at(fault, now) && (fault.kind != FaultKind::loss || bears_loss(topology_, element, port)))
        apply(fault, now, condition);
    }
  }
  return condition;
}

Time Faults::next_change(Time now) const {
  Time next = kNever;
  for (const Fault& fault : faults_) next = std::min(next, next_change_of(fault, now));
  return next;
}

std::vector<Element> Faults::changed(Time from, Time to) const {
  std::vector<Element> elements;
  for (const Fault& fault : faults_) {
    if (const Time next = next_change_of(fault, from); next <= to && next != kNever)
      elements.push_back(fault.where);
  }
  return elements;
}

std::vector<Fault> Faults::in_force(Time now) const {
  std::vector<Fault> faults;
  for (const Fault& fault : faults_) {
    if (in_force_at(fault, now)) faults.push_back(fault);
  }
  return faults;
}

}  // namespace mrc::fabric

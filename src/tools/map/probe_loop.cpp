#include "tools/map/probe_loop.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>
#include <thread>
#include <utility>

#include "base/core/units.hpp"
#include "base/os/clock.hpp"
#include "device/encryption/secret.hpp"
#include "fabric/mapper/findings.hpp"
#include "fabric/mapper/probe.hpp"
#include "protocol/wire/frame_codec.hpp"
#include "tools/map/denials.hpp"

namespace mrc::map {
namespace {

// These keep one thread's work a small part of its time, however fast the links are.
constexpr Duration kShortestRound = 2ms;
constexpr Duration kTimeForPort = 40us;

constexpr Duration kLongestSleep = 10ms;
constexpr uint64_t kRoundsOfCheck = 512;
constexpr uint64_t kLongestCheck = 4;  // times that

Duration round_time_of(const Site& site, const Orders& orders) {
  const auto ports = static_cast<int64_t>(site.nics.size() * site.fabric.topology.planes());
  return std::max({mapper::round_time(site.fabric, orders.budget), kShortestRound, ports * kTimeForPort});
}

mapper::Pace pace_of(const Orders& orders, Duration round) {
  const auto in_rounds = [round](Duration span) {
    return static_cast<uint32_t>(std::clamp<int64_t>(span / round, 1, 1 << 24));
  };
  mapper::Pace pace;
  pace.hold = in_rounds(orders.hold);
  if (!orders.watch) pace.survey = UINT64_MAX;
  if (orders.interval) pace.sweep = in_rounds(*orders.interval);
  return pace;
}

class ProbeLoop {
 public:
  ProbeLoop(Site& site, const Orders& orders)
      : site_(site),
        orders_(orders),
        round_time_(round_time_of(site, orders)),
        mapper_(site.fabric.topology, pace_of(orders, round_time_), site.nics) {
    if (orders.deny) denials_.emplace(site, orders.say);
  }

  Findings run() {
    const auto is_interrupted = [&] { return orders_.interrupted != nullptr && orders_.interrupted->load(); };
    const Duration longest_sleep = std::min(kLongestSleep, orders_.timeout / 4);
    Time next_round{};
    Time looked = now();
    while (!is_interrupted() && !(is_over() && under_way_.empty())) {
      // The time comes first, so that a probe which waited for us is never taken for lost.
      const Time before = std::exchange(looked, now());
      if (looked - before > orders_.timeout / 2) set_all_aside();
      receive();
      judge(looked);
      if (now() >= next_round && !is_over()) {
        next_round = now() + round_time_;
        send();
      }
      check_lab();
      std::this_thread::sleep_for(is_over() ? longest_sleep : std::min(next_round - now(), longest_sleep));
    }
    mapper_.conclude(now());
    act();
    Findings findings{.suspects = mapper_.suspects(),
                      .lifted = mapper_.lifted(),
                      .doubts = mapper_.doubts(),
                      .totals = mapper_.totals(),
                      .least_heard = mapper_.least_heard(),
                      .links_covered = mapper_.links_covered(),
                      .rounds_needed = mapper_.rounds_to_name_the_dead(),
                      .round_time = round_time_,
                      .elapsed = now(),
                      .interrupted = is_interrupted()};
    if (denials_) findings.denied.assign(denials_->denied().begin(), denials_->denied().end());
    return findings;
  }

 private:
  struct UnderWay {
    mapper::Round round;
    Time sent{};
  };

  Time now() const { return monotonic_now() - start_; }

  // Whether enough has been sent. A check makes up for rounds that were set aside, and goes on while it has
  // losses that it cannot place.
  bool is_over() const {
    if (orders_.watch || orders_.duration) return now() >= orders_.duration.value_or(kNever);
    const uint64_t rounds = std::max(kRoundsOfCheck, mapper_.rounds_to_name_the_dead());
    if (sent_ >= kLongestCheck * rounds) return true;
    const mapper::Totals totals = mapper_.totals();
    return sent_ >= rounds + (totals.rounds - mapper_.least_heard().rounds) && totals.unplaced == 0 &&
           mapper_.doubts().empty();
  }

  void send() {
    UnderWay& next = under_way_.emplace_back();
    mapper_.plan(next.round);
    next.sent = now();
    ++sent_;
    const auto tag = static_cast<uint32_t>(first_tag_ + next.round.number);
    for (size_t at = 0; at < next.round.agents.size(); ++at) {
      mapper::Round::Agent& agent = next.round.agents[at];
      for (uint32_t plane = 0; plane < site_.fabric.topology.planes(); ++plane) {
        if ((agent.probed >> plane & 1) != 0 && !send_probe(*site_.attachments[at], agent.loop, plane, tag))
          agent.congested |= 1U << plane;
      }
    }
  }

  // Returns false if the port is full.
  bool send_probe(const Attachment& own, const mapper::Loop& loop, uint32_t plane, uint32_t tag) const {
    device::FramePort& port = *own.ports[plane];
    if (!port.carrier()) return true;
    wire::Frame frame = make_probe(site_.fabric.topology, own.routes.dscps, loop, plane, tag);
    frame.encapsulation.ethernet = {own.routes.ports[plane].gateway, own.routes.ports[plane].mac};
    frame.encapsulation.destination_port = own.udp_port;
    const std::span<uint8_t> room = port.reserve();
    if (!room.empty()) port.commit(wire::encode_frame(frame, room));
    return port.flush() && !room.empty();
  }

  void receive() {
    const uint32_t planes = site_.fabric.topology.planes();
    std::array<std::span<const uint8_t>, 16> frames;
    for (size_t at = 0; at < site_.attachments.size(); ++at) {
      const Attachment& own = *site_.attachments[at];
      for (uint32_t plane = 0; plane < planes; ++plane) {
        size_t total = 0;
        for (size_t count = 0;
             total < own.ports[plane]->capacity() && (count = own.ports[plane]->receive(frames)) > 0;
             total += count) {
          for (const std::span<const uint8_t> bytes : std::span{frames}.first(count))
            on_frame(at, plane, bytes);
        }
        // Our own ring was full.
        if (total >= own.ports[plane]->capacity()) report_congestion(at, plane);
      }
    }
  }

  void on_frame(size_t at, uint32_t plane, std::span<const uint8_t> bytes) {
    const Attachment& own = *site_.attachments[at];
    wire::Frame frame;
    if (decode_frame(bytes, {own.routes.dscps, own.udp_port}, frame) != wire::DecodeStatus::ok) return;
    const std::optional<uint32_t> tag = mapper::tag_of(frame);
    if (!tag || frame.encapsulation.ip.source != own.routes.ports[plane].address) return;
    // In rounds. A probe of another run has a tag that is far from ours.
    const auto age = static_cast<uint32_t>(first_tag_ + sent_ - 1 - *tag);
    if (age >= sent_) return;
    if (age >= under_way_.size()) return report_congestion(at, plane);
    UnderWay& its = under_way_[under_way_.size() - 1 - age];
    if (!its.round.agents.empty()) its.round.agents[at].returned |= 1U << plane;
    if (now() - its.sent > orders_.timeout / 2) report_congestion(at, plane);
  }

  void report_congestion(size_t at, uint32_t plane) {
    for (UnderWay& each : under_way_) {
      if (!each.round.agents.empty()) each.round.agents[at].congested |= 1U << plane;
    }
  }

  // Whatever held us up may have held up a lab's switches too.
  void set_all_aside() {
    for (UnderWay& each : under_way_) {
      for (mapper::Round::Agent& agent : each.round.agents) agent.congested = agent.probed;
    }
  }

  void judge(Time looked) {
    bool any = false;
    for (; !under_way_.empty() && looked - under_way_.front().sent >= orders_.timeout;
         under_way_.pop_front()) {
      mapper_.judge(under_way_.front().round, looked);
      any = true;
    }
    if (any && orders_.watch) act();
  }

  void act() {
    std::set<std::string> names;
    for (const mapper::Suspect& suspect : mapper_.suspects()) {
      const std::string& name = *names.insert(to_string(suspect.where)).first;
      if (orders_.watch && !named_.contains(name))
        say(fmt::format("{} is suspect: {}", name, condition_of(suspect)));
    }
    for (const std::string& name : named_) {
      if (!names.contains(name)) say(name + " is no longer suspect");
    }
    named_ = std::move(names);
    if (denials_) denials_->update(mapper_);
  }

  void say(const std::string& news) const {
    orders_.say(fmt::format("{:.1f} s: {}", to_seconds(now()), news));
  }

  // A lab that has gone or stands still would look like a dead fabric. The thread of its switches has to
  // answer this, so we throw or wait with it before any probe's time is up.
  void check_lab() {
    if (!site_.check_running || now() < next_lab_check_) return;
    next_lab_check_ = now() + orders_.timeout / 4;
    site_.check_running();
  }

  Site& site_;
  const Orders& orders_;
  Duration round_time_;
  mapper::Mapper mapper_;
  std::optional<Denials> denials_;
  std::deque<UnderWay> under_way_;
  std::set<std::string> named_;
  uint64_t sent_ = 0;  // rounds
  uint32_t first_tag_ = device::secret_number<uint32_t>();
  Time next_lab_check_{};
  Time start_ = monotonic_now();
};

}  // namespace

std::string Findings::objection() const {
  if (interrupted) return "interrupted";
  if (!suspects.empty()) return "the fabric has faults";
  if (std::any_of(lifted.begin(), lifted.end(), [](const mapper::Suspect& each) { return each.repaired; }))
    return "the fabric had faults during the check";
  if (!doubts.empty())
    return fmt::format("probes keep getting lost, perhaps at {}; a longer --duration would tell",
                       to_string(doubts.front()));
  if (totals.rounds < rounds_needed)
    return fmt::format("too short to try every link; give it a --duration of {} or more",
                       format_duration(2 * static_cast<int64_t>(rounds_needed) * round_time));
  if (least_heard.rounds < std::max(rounds_needed, std::min(totals.rounds, kRoundsOfCheck) / 2))
    return fmt::format("too many probes through {} were slow or could not be sent; try a longer --timeout",
                       to_string(least_heard.leaf));
  return {};
}

Findings probe_fabric(Site& site, const Orders& orders) { return ProbeLoop{site, orders}.run(); }

}  // namespace mrc::map

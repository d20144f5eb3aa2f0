#include <algorithm>
#include <optional>
#include <utility>

#include "tools/perf/channel.hpp"
#include "tools/perf/memory.hpp"
#include "tools/perf/perf.hpp"
#include "tools/perf/workloads.hpp"

namespace mrc::perf {
namespace {

constexpr std::string_view kGreeting = "softmrc perf 1";

enum class Role : uint8_t { caller, listener };

void greet(Rendezvous& rendezvous) {
  rendezvous.send(kGreeting);
  const std::string theirs = rendezvous.receive();
  if (theirs == kGreeting) return;
  if (theirs.starts_with("softmrc stream ")) {
    throw Error("the peer runs 'mrc send' or 'mrc recv'; both ends must run 'mrc perf'");
  }
  if (theirs.starts_with("softmrc perf ")) throw Error("the peer runs another version of 'mrc perf'");
  throw Error("the peer does not run 'mrc perf'");
}

DeviceOptions device_options(const Rendezvous& rendezvous, const Plan& plan, DeviceOptions options) {
  if (options.planes.empty()) options.planes = {rendezvous.local_address()};
  if (options.burst == 0) options.burst = plan.burst;
  return options;
}

bool writes(Role role, const Plan& plan) {
  return role == Role::caller || plan.latency || plan.bidirectional;
}

uint64_t buffer_bytes(const Plan& plan, bool needed) {
  uint64_t most = 1;  // a region is never empty
  if (!needed) return most;
  for (const uint64_t size : plan.sizes()) most = std::max(most, Slots(size).total_bytes());
  return most;
}

// One end of a run.
class Session {
 public:
  Session(Role role, Device device, Rendezvous& rendezvous, const Plan& plan, const Options& options)
      : role_(role),
        plan_(plan),
        options_(options),
        source_(make_source(buffer_bytes(plan, writes(role, plan)))),
        target_(make_target(buffer_bytes(plan, writes(peer_role(), plan)))),
        device_(std::move(device)),
        channel_(device_, rendezvous, plan, options.connection, target_,
                 {options.timeout, options.interrupted, [this] { report_progress(); },
                  options.device.attachment != nullptr || !options.device.routes.empty()}) {}

  Result run() {
    Result result{.plan = plan_};
    if (options_.on_start) options_.on_start();
    for (const uint64_t size : plan_.sizes()) {
      const Slots slots(size);
      const Tally mine = measure(slots);
      const Tally theirs = channel_.exchange(mine);
      const Verdict here{check_and_clear(slots, theirs.posted), channel_.stopping()};
      const Verdict there = channel_.exchange(here);

      Step step = role_ == Role::caller ? combine(size, mine, theirs) : combine(size, theirs, mine);
      step.intact = here.intact && there.intact;
      result.steps.push_back(step);
      result.interrupted = here.stopping || there.stopping;
      if (result.interrupted || !step.intact) break;
    }
    result.device = device_.statistics();
    result.connection = channel_.statistics();
    channel_.finish();
    return result;
  }

 private:
  Role peer_role() const { return role_ == Role::caller ? Role::listener : Role::caller; }

  Tally measure(const Slots& slots) {
    size_ = slots.write_size();
    step_started_ = now();
    Tally tally = do_work({source_, slots, plan_.duration, plan_.depth_at(size_), plan_.qps_at_once(size_)});
    const ConnectionStatistics statistics = channel_.statistics();
    tally.burst = statistics.burst;
    tally.mtu = statistics.mtu;
    return tally;
  }

  Tally do_work(const Work& work) {
    if (plan_.latency)
      return role_ == Role::caller ? send_pings(channel_, work) : answer_pings(channel_, work);
    return writes(role_, plan_) ? stream_writes(channel_, work) : absorb_writes(channel_);
  }

  bool check_and_clear(const Slots& slots, uint64_t writes_received) {
    const uint64_t written = slots.bytes_covered_by(writes_received);
    if (!holds_pattern(target_, written)) return false;
    std::fill_n(target_.begin(), written, std::byte{0});
    return true;
  }

  Step combine(uint64_t size, const Tally& caller, const Tally& listener) const {
    const uint32_t turn_takers = !plan_.latency && plan_.qps_at_once(size) < plan_.qps ? plan_.qps : 0;
    const auto flow = [&](const Tally& tally) {
      return Flow{size,
                  tally.elapsed,
                  {tally.writes_by_qp.begin(), tally.writes_by_qp.begin() + plan_.qps},
                  tally.longest_pause,
                  {tally.turns_by_qp.begin(), tally.turns_by_qp.begin() + turn_takers}};
    };
    Step step{.forward = flow(caller),
              .depth = plan_.depth_at(size),
              .qps_at_once = plan_.qps_at_once(size),
              .burst = caller.burst,
              .mtu = caller.mtu};
    if (plan_.bidirectional) step.reverse = flow(listener);
    if (plan_.latency) step.latency = caller.latency;
    return step;
  }

  void report_progress() {
    if (!options_.on_progress) return;
    uint64_t moved = 0;
    for (const PlaneStatistics& plane : device_.statistics().planes)
      moved += plane.sent_bytes + plane.received_bytes;
    const Time time = now();
    const auto bits = static_cast<double>(8 * (moved - std::exchange(moved_, moved)));
    const Duration span = time - std::exchange(reported_, time);
    options_.on_progress(
        {size_, std::min(time - step_started_, plan_.duration), plan_.duration, bits / to_seconds(span)});
  }

  Role role_;
  Plan plan_;
  const Options& options_;
  std::vector<std::byte> source_;
  std::vector<std::byte> target_;
  Device device_;
  Channel channel_;

  uint64_t size_ = 0;
  Time step_started_{};
  Time reported_ = now();
  uint64_t moved_ = 0;
};

// The listener gives no plan, and receives the caller's.
Result take_part(Rendezvous&& meeting, const std::optional<Plan>& own_plan, const Options& options) {
  std::optional<Session> session;
  {
    Rendezvous rendezvous = std::move(meeting);
    try {
      greet(rendezvous);
      const Plan plan = own_plan ? *own_plan : Plan::decode(rendezvous.receive());
      // Before the listener learns the plan, so that on one host the caller has first pick of ports.
      Device device(device_options(rendezvous, plan, options.device));
      if (own_plan) rendezvous.send(plan.encode());
      session.emplace(own_plan ? Role::caller : Role::listener, std::move(device), rendezvous, plan, options);
    } catch (const Error& error) {
      rendezvous.refuse(error.what());
      throw;
    }
  }
  return session->run();
}

}  // namespace

Result call(Rendezvous rendezvous, const Plan& plan, const Options& options) {
  plan.validate();
  return take_part(std::move(rendezvous), plan, options);
}

Result serve(Rendezvous rendezvous, const Options& options) {
  return take_part(std::move(rendezvous), std::nullopt, options);
}

}  // namespace mrc::perf

#include "sim/core/probing.hpp"

#include <bit>

#include "fabric/mapper/probe.hpp"

namespace mrc::sim {
namespace {

// A probe overtakes data, so it takes well under one.
constexpr int64_t kTimeoutInRoundTrips = 4;
constexpr int64_t kMostRoundsUnderWay = 256;

}  // namespace

ProbeTiming::ProbeTiming(const scenario::Scenario& scenario)
    : timeout(kTimeoutInRoundTrips * std::max(base_round_trip(scenario.fabric), Duration{1})),
      lead(Links{scenario.fabric, scenario.seed}.far_trip()) {
  const scenario::MapperSettings settings = scenario.mapper.value_or(scenario::MapperSettings{});
  round =
      std::max<Ticks>(mapper::round_time(scenario.fabric, settings.budget), timeout / kMostRoundsUnderWay);
  if (settings.interval)
    pace.sweep = static_cast<uint32_t>(std::clamp<int64_t>(*settings.interval / round, 1, 1 << 24));
  if (settings.survey) pace.survey = *settings.survey / round;
}

Probing::Probing(const scenario::Scenario& scenario, const Links& links, mpi::Communicator& processes)
    : scenario_(scenario),
      topology_(scenario.fabric.topology),
      links_(links),
      processes_(processes),
      division_(topology_, processes),
      timing_(scenario),
      rounds_((timing_.timeout + timing_.lead) / timing_.round + 2),
      denylists_{mapper::Denylist{topology_, {}}} {
  if (!processes.leads()) return;
  mapper_.emplace(topology_, timing_.pace);
  probes_carried_.resize(topology_.link_count());
}

void Probing::advance(Ticks now, const Deliver& deliver) {
  while (next() <= now) {
    if (next_verdict() <= next_plan()) {
      judge(deliver);
    } else {
      plan(deliver);
    }
  }
}

void Probing::share_out(mapper::Round& round) {
  if (!processes_.leads()) return processes_.receive(0).put_or_take(round.agents);
  for (uint32_t process = 1; process < processes_.size(); ++process) {
    const workload::Nics nics = round.agents.empty() ? workload::Nics{} : division_.nics_of(process);
    const std::vector part(round.agents.begin() + nics.first, round.agents.begin() + nics.end);
    processes_.send(process, Serializer::of(part));
  }
}

void Probing::call_in(mapper::Round& round) {
  if (!processes_.leads()) return processes_.send(0, Serializer::of(round.agents));
  for (uint32_t process = 1; process < processes_.size(); ++process) {
    const auto part = processes_.receive(process).take<std::vector<mapper::Round::Agent>>();
    if (!part.empty()) std::copy(part.begin(), part.end(), &round.agents[division_.nics_of(process).first]);
  }
}

void Probing::plan(const Deliver& deliver) {
  mapper::Round& next_round = round(planned_);
  if (mapper_) mapper_->plan(next_round);
  share_out(next_round);
  const workload::Nics own = division_.own_nics();
  Note note{.time = timing_.sent(planned_), .subject = planned_, .to = own.first, .kind = Note::Kind::probe};
  for (; !next_round.agents.empty() && note.to < own.end; ++note.to) {
    if (agent(planned_, note.to)->probed != 0) deliver(note);
  }
  ++planned_;
}

// The suspects that are worth denying, unless they are denied already.
std::optional<std::vector<mapper::Suspect>> Probing::news_to_deny() {
  using News = std::optional<std::vector<mapper::Suspect>>;
  if (!mapper_) return processes_.receive(0).take<News>();
  News news = mapper::worth_denying(mapper_->suspects());
  std::vector<fabric::Element> denied;
  denied.reserve(news->size());
  for (const mapper::Suspect& suspect : *news) denied.push_back(suspect.where);
  if (std::is_permutation(denied.begin(), denied.end(), denied_.begin(), denied_.end())) news.reset();
  denied_ = std::move(denied);
  for (uint32_t process = 1; process < processes_.size(); ++process)
    processes_.send(process, Serializer::of(news));
  return news;
}

void Probing::judge(const Deliver& deliver) {
  const Ticks now = next_verdict();
  mapper::Round& over = round(judged_++);
  call_in(over);
  if (mapper_) {
    count_load(over);
    mapper_->judge(over, to_time(now));
  }
  if (!scenario_.mapper || !scenario_.mapper->deny) return;
  const std::optional<std::vector<mapper::Suspect>> suspects = news_to_deny();
  if (!suspects) return;
  denylists_.emplace_back(topology_, *suspects);
  // At most one is made in a round, and each has reached every agent before the rounds come round again.
  if (denylists_.size() > 2 * rounds_.size()) {
    denylists_.pop_front();
    ++first_version_;
  }
  Note note{.time = now + timing_.lead,
            .subject = first_version_ + denylists_.size() - 1,
            .to = division_.own_nics().first,
            .kind = Note::Kind::denylist};
  for (; note.to < division_.own_nics().end; ++note.to) deliver(note);
}

void Probing::count_load(const mapper::Round& round) {
  for (const mapper::Round::Agent& agent : round.agents) {
    for (uint32_t at = 0; at < agent.loop.length; ++at) {
      uint32_t* const carried = &probes_carried_[size_t{agent.loop.links[at]} * topology_.planes()];
      for (unsigned left = agent.probed; left != 0; left &= left - 1) ++carried[std::countr_zero(left)];
    }
  }
}

double Probing::busiest_share() const {
  double busy_seconds = 0;
  auto first = probes_carried_.begin();
  for (const fabric::Tier tier : {fabric::Tier::nic, fabric::Tier::leaf, fabric::Tier::spine}) {
    const auto last = first + ptrdiff_t{topology_.count(tier)} * topology_.uplinks(tier) * topology_.planes();
    const fabric::PortSettings& port = links_.settings(tier, true);
    if (first == last) break;
    const double bits = 8.0 * (mapper::kProbeSize + port.overhead) * *std::max_element(first, last);
    busy_seconds = std::max(busy_seconds, bits / port.rate);
    first = last;
  }
  return judged_ == 0 ? 0
                      : 1e6 * busy_seconds / to_microseconds(timing_.round * static_cast<int64_t>(judged_));
}

results::Mapping Probing::finish(Ticks now) {
  advance(now - Ticks{1}, [](const Note& /*note*/) {});
  if (!mapper_) return {};
  mapper_->conclude(to_time(now));
  return {.suspects = mapper_->suspects(),
          .lifted = mapper_->lifted(),
          .totals = mapper_->totals(),
          .round_time = to_time(timing_.round),
          .busiest_share = busiest_share()};
}

}  // namespace mrc::sim

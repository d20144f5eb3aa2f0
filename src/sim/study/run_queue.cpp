#include "sim/study/run_queue.hpp"

#include "sim/study/serialized_results.hpp"

namespace mrc::study {
namespace {

using mpi::Serializer;

constexpr Duration kLeisurelyInterval = 50ms;

// From a follower to the leader, which answers all but the second.
enum class Call : uint8_t { deal, collect, confer };

class Leader final : public RunQueue {
 public:
  Leader(mpi::Ranks* ranks, size_t runs, const Batch::Collector& collect)
      : ranks_(ranks), runs_(runs), collect_(collect), reports_(ranks != nullptr ? ranks->size() : 1) {}

  std::optional<size_t> deal() override {
    return dealt_ < runs_ && !stopping_ ? std::optional{dealt_++} : std::nullopt;
  }

  void collect(size_t index, results::Results results) override {
    ++collected_;
    collect_(index, std::move(results));
  }

  Report confer(const Report& own) override {
    note(0, own);
    Report all{.idle = true};
    for (uint32_t rank = 0; rank < reports_.size(); ++rank) {
      if (rank > 0) serve(rank);
      all.work_done += reports_[rank].work_done;
      all.idle &= reports_[rank].idle;
    }
    all.stopping = stopping_;
    return all;
  }

  Duration interval() const override { return reports_.size() > 1 ? 1ms : kLeisurelyInterval; }
  size_t collected() const override { return collected_; }

 private:
  void note(uint32_t rank, const Report& report) {
    reports_[rank] = report;
    stopping_ |= report.stopping;
  }

  void serve(uint32_t rank) {
    while (!reports_[rank].idle) {
      std::optional<Serializer> call = ranks_->poll(rank);
      if (!call) return;
      switch (call->take<Call>()) {
        case Call::deal: ranks_->send(rank, Serializer::of(deal())); break;
        case Call::collect: {
          const auto index = call->take<size_t>();
          collect(index, call->take<results::Results>());
          break;
        }
        case Call::confer:
          note(rank, call->take<Report>());
          ranks_->send(rank, Serializer::of(stopping_));
          break;
      }
    }
  }

  mpi::Ranks* ranks_;
  size_t runs_;
  const Batch::Collector& collect_;
  std::vector<Report> reports_;  // by rank
  size_t dealt_ = 0;
  size_t collected_ = 0;
  bool stopping_ = false;
};

class Follower final : public RunQueue {
 public:
  explicit Follower(mpi::Ranks& ranks) : ranks_(ranks) {}

  std::optional<size_t> deal() override {
    ranks_.send(0, Serializer::of(Call::deal));
    return ranks_.receive(0).take<std::optional<size_t>>();
  }

  void collect(size_t index, results::Results results) override {
    ranks_.send(0, Serializer::of(Call::collect, index, results));
  }

  Report confer(const Report& own) override {
    ranks_.send(0, Serializer::of(Call::confer, own));
    return {own.work_done, ranks_.receive(0).take<bool>(), own.idle};
  }

  Duration interval() const override { return kLeisurelyInterval; }
  size_t collected() const override { return 0; }

 private:
  mpi::Ranks& ranks_;
};

}  // namespace

std::unique_ptr<RunQueue> make_run_queue(mpi::Ranks* ranks, size_t runs, const Batch::Collector& collect) {
  if (ranks != nullptr && !ranks->leads()) return std::make_unique<Follower>(*ranks);
  return std::make_unique<Leader>(ranks, runs, collect);
}

}  // namespace mrc::study

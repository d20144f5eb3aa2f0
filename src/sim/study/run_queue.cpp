#include "sim/study/run_queue.hpp"

#include "sim/study/serialized_results.hpp"

namespace mrc::study {
namespace {

constexpr Duration kLeisurelyInterval = 50ms;

// From a follower to the leader, which answers all but the second.
enum class Call : uint8_t { next, collect, report };

class Leader final : public RunQueue {
 public:
  Leader(mpi::Communicator* processes, size_t runs, const Batch::Collector& collect)
      : processes_(processes),
        runs_(runs),
        collect_(collect),
        reports_(processes != nullptr ? processes->size() : 1) {}

  std::optional<size_t> next() override {
    return taken_ < runs_ && !stopping_ ? std::optional{taken_++} : std::nullopt;
  }

  void collect(size_t index, results::Results results) override {
    ++collected_;
    collect_(index, std::move(results));
  }

  Report exchange_reports(const Report& own) override {
    note(0, own);
    Report all{.idle = true};
    for (uint32_t process = 0; process < reports_.size(); ++process) {
      if (process > 0) serve(process);
      all.work_done += reports_[process].work_done;
      all.idle &= reports_[process].idle;
    }
    all.stopping = stopping_;
    return all;
  }

  Duration interval() const override { return reports_.size() > 1 ? 1ms : kLeisurelyInterval; }
  size_t collected() const override { return collected_; }

 private:
  void note(uint32_t process, const Report& report) {
    reports_[process] = report;
    stopping_ |= report.stopping;
  }

  void serve(uint32_t process) {
    while (!reports_[process].idle) {
      std::optional<Serializer> call = processes_->poll(process);
      if (!call) return;
      switch (call->take<Call>()) {
        case Call::next: processes_->send(process, Serializer::of(next())); break;
        case Call::collect: {
          const auto index = call->take<size_t>();
          collect(index, call->take<results::Results>());
          break;
        }
        case Call::report:
          note(process, call->take<Report>());
          processes_->send(process, Serializer::of(stopping_));
          break;
      }
    }
  }

  mpi::Communicator* processes_;
  size_t runs_;
  const Batch::Collector& collect_;
  std::vector<Report> reports_;  // by process
  size_t taken_ = 0;
  size_t collected_ = 0;
  bool stopping_ = false;
};

class Follower final : public RunQueue {
 public:
  explicit Follower(mpi::Communicator& processes) : processes_(processes) {}

  std::optional<size_t> next() override {
    processes_.send(0, Serializer::of(Call::next));
    return processes_.receive(0).take<std::optional<size_t>>();
  }

  void collect(size_t index, results::Results results) override {
    processes_.send(0, Serializer::of(Call::collect, index, results));
  }

  Report exchange_reports(const Report& own) override {
    processes_.send(0, Serializer::of(Call::report, own));
    return {own.work_done, processes_.receive(0).take<bool>(), own.idle};
  }

  Duration interval() const override { return kLeisurelyInterval; }
  size_t collected() const override { return 0; }

 private:
  mpi::Communicator& processes_;
};

}  // namespace

std::unique_ptr<RunQueue> make_run_queue(mpi::Communicator* processes, size_t runs,
                                         const Batch::Collector& collect) {
  if (processes != nullptr && !processes->leads()) return std::make_unique<Follower>(*processes);
  return std::make_unique<Leader>(processes, runs, collect);
}

}  // namespace mrc::study

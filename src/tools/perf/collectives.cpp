#include "tools/perf/collectives.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/os/clock.hpp"
#include "protocol/collective/schedule.hpp"
#include "tools/perf/operands.hpp"

namespace mrc::perf {
namespace {

using group::Kind;

// Whether the largest buffer has a block for each rank.
bool has_blocks(const std::optional<Kind>& kind) {
  return kind && *kind >= Kind::reduce_scatter && *kind <= Kind::all_to_all && *kind != Kind::broadcast;
}

double bus_factor_of(const std::optional<Kind>& kind, uint32_t ranks) {
  using collective::Operation;
  const Operation like = kind == Kind::all_reduce ? Operation::all_reduce
                         : has_blocks(kind)       ? Operation::all_gather
                                                  : Operation::broadcast;
  return collective::bus_factor({.operation = like, .ranks = ranks});
}

class CollectiveMeter {
 public:
  CollectiveMeter(Group& ranks, const CollectivePlan& plan, const CollectiveOptions& options)
      : group_(ranks),
        plan_(plan),
        options_(options),
        rank_(ranks.rank()),
        ranks_(ranks.size()),
        operands_(plan.type, plan.reduces() ? plan.reduction : Reduction::bit_xor, ranks_),
        first_(plan.sizes().back()),
        second_(first_.size()) {}

  CollectiveRow measure(uint64_t size) {
    const uint32_t blocks = has_blocks(plan_.kind) ? ranks_ : 1;
    count_ = size / group::size_of(plan_.type) / blocks;
    block_ = count_ * group::size_of(plan_.type);
    counts_.assign(ranks_, count_);
    CollectiveRow row{.size = block_ * blocks, .count = count_};
    const group::Call call{{plan_.kind.value_or(Kind::all_reduce), plan_.type, {}, plan_.root, count_},
                           nullptr,
                           nullptr,
                           counts_,
                           counts_};
    const group::Extent extent = extent_of(call, rank_, ranks_);
    if (plan_.kind != Kind::broadcast) {
      input_ = {first_.data(), extent.input};
      output_ = {second_.data(), extent.output};
      row.out_of_place = time_and_check(row.size);
    }
    if (plan_.kind && plan_.kind < Kind::all_to_all) {
      const uint64_t own_block = blocks == 1 ? 0 : rank_ * block_;
      input_ = {first_.data() + (extent.input < extent.output ? own_block : 0), extent.input};
      output_ = {first_.data() + (extent.output < extent.input ? own_block : 0), extent.output};
      row.in_place = time_and_check(row.size);
    }
    return row;
  }

 private:
  Timing time_and_check(uint64_t size) {
    operands_.fill(input_, rank_);
    for (uint32_t done = 0; done < plan_.warm_up; ++done) run_once();
    await(group_.barrier());
    const Time start = monotonic_now();
    for (uint32_t done = 0; done < plan_.iterations; ++done) run_once();
    const Duration elapsed = monotonic_now() - start;

    std::fill(output_.begin(), output_.end(), std::byte{0xff});
    operands_.fill(input_, rank_);
    run_once();
    totals_ = {static_cast<uint64_t>(elapsed.count()), count_wrong()};
    await(group_.all_reduce(std::span<uint64_t>{totals_}));
    const Duration time{totals_[0] / ranks_ / plan_.iterations};
    const double rate = static_cast<double>(size) / to_seconds(std::max(time, 1ns));
    return {time, rate, rate * bus_factor_of(plan_.kind, ranks_), totals_[1]};
  }

  void run_once() {
    if (plan_.kind) return await(start(*plan_.kind));
    const Work sending =
        group_.send(input_.data(), count_, plan_.type, static_cast<int>((rank_ + 1) % ranks_));
    await(group_.receive(output_.data(), count_, plan_.type, static_cast<int>(previous())));
    await(sending);
  }

  Work start(Kind kind) {
    const std::byte* const in = input_.data();
    std::byte* const out = output_.data();
    const auto root = static_cast<int>(plan_.root);
    switch (kind) {
      case Kind::all_reduce: return group_.all_reduce(in, out, count_, plan_.type, plan_.reduction);
      case Kind::reduce: return group_.reduce(in, out, count_, plan_.type, plan_.reduction, root);
      case Kind::reduce_scatter: return group_.reduce_scatter(in, out, count_, plan_.type, plan_.reduction);
      case Kind::all_gather: return group_.all_gather(in, out, count_, plan_.type);
      case Kind::broadcast: return group_.broadcast(out, count_, plan_.type, root);
      case Kind::gather: return group_.gather(in, out, count_, plan_.type, root);
      case Kind::scatter: return group_.scatter(in, out, count_, plan_.type, root);
      case Kind::all_to_all: return group_.all_to_all(in, counts_, out, counts_, plan_.type);
      default: return group_.barrier();
    }
  }

  uint64_t count_wrong() const {
    const uint64_t own_first = rank_ * count_;
    if (!plan_.kind) return operands_.count_wrong(output_, previous(), 0);
    if (plan_.reduces())
      return operands_.count_wrong(output_, Operands::kReduced,
                                   plan_.kind == Kind::reduce_scatter ? own_first : 0);
    if (plan_.kind == Kind::broadcast) return operands_.count_wrong(output_, plan_.root, 0);
    if (plan_.kind == Kind::scatter) return operands_.count_wrong(output_, plan_.root, own_first);
    uint64_t wrong = 0;
    for (uint32_t from = 0; from * block_ < output_.size(); ++from) {
      wrong += operands_.count_wrong(output_.subspan(from * block_, block_), from,
                                     plan_.kind == Kind::all_to_all ? own_first : 0);
    }
    return wrong;
  }

  void await(const Work& work) {
    do {
      if (options_.is_interrupted && options_.is_interrupted()) group_.abort("interrupted");
    } while (!work.wait_for(100ms));
  }

  uint32_t previous() const { return (rank_ + ranks_ - 1) % ranks_; }

  Group& group_;
  const CollectivePlan& plan_;
  const CollectiveOptions& options_;
  const uint32_t rank_;
  const uint32_t ranks_;
  const Operands operands_;
  std::vector<std::byte> first_;
  std::vector<std::byte> second_;
  std::span<std::byte> input_;
  std::span<std::byte> output_;
  uint64_t count_ = 0;
  uint64_t block_ = 0;  // in bytes
  std::vector<uint64_t> counts_;
  std::array<uint64_t, 2> totals_{};
};

}  // namespace

std::vector<uint64_t> CollectivePlan::sizes() const {
  if (kind == Kind::barrier) return {0};
  std::vector<uint64_t> all;
  for (uint64_t smaller = 8; sweep && smaller < size; smaller *= 2) all.push_back(smaller);
  all.push_back(size);
  return all;
}

void CollectivePlan::validate(int ranks) const {
  if (size > kMaxSize)
    throw BadInput(fmt::format("--size is {}, but can be at most 16 GiB", format_size(size)));
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (2 * size > memory)
    throw BadInput(
        fmt::format("two buffers of {} do not fit this host's {}", format_size(size), format_size(memory)));
  if (static_cast<int>(root) >= ranks)
    throw BadInput(fmt::format("--root is {}, but the ranks are 0 to {}", root, ranks - 1));
  if (group::find_kernel(type, reduction) == nullptr)
    throw BadInput("--op and, or and xor need an integer --type");
}

CollectiveResult run_collectives(const CollectivePlan& plan, const CollectiveOptions& options) {
  plan.validate(options.group.size);
  Group ranks(options.group);
  CollectiveResult result{ranks.rank(), ranks.size()};
  CollectiveMeter meter(ranks, plan, options);
  try {
    for (const uint64_t size : plan.sizes()) {
      if (options.on_size) options.on_size(size);
      result.rows.push_back(meter.measure(size));
    }
  } catch (const Error& error) {
    result.failure = error.what();
  }
  result.device = ranks.statistics();
  return result;
}

}  // namespace mrc::perf

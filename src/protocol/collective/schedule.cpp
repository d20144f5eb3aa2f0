#include "protocol/collective/schedule.hpp"

#include "base/core/check.hpp"
#include "protocol/collective/halving.hpp"

namespace mrc::collective {

Schedule::Schedule(const Shape& shape) : shape_(shape) {
  MRC_CHECK(shape.root < shape.ranks && shape.ranks <= 1U << 31 && shape.chunk > 0);
  if (!has_algorithms(shape.operation)) shape_.algorithm = Algorithm::ring;
  steps_ = shape.ranks - 1;
  if (shape.operation == Operation::all_reduce) steps_ *= 2;
  if (shape.operation == Operation::send_receive) steps_ = std::min(steps_, 1U);
  if (halves()) steps_ = Halving{shape_}.steps();
}

uint32_t Schedule::after(uint32_t rank, uint32_t distance) const {
  const uint32_t sum = rank + distance;
  return sum < shape_.ranks ? sum : sum - shape_.ranks;
}

Range Schedule::block(uint32_t rank) const {
  if (shape_.operation == Operation::all_to_all) return {rank * shape_.length, shape_.length};
  const uint64_t begin = cut(shape_.length, shape_.ranks, rank);
  return {begin, cut(shape_.length, shape_.ranks, rank + 1) - begin};
}

std::optional<Transfer> Schedule::send(uint32_t rank, uint32_t step) const {
  if (halves()) return Halving{shape_}.send(rank, step);
  Transfer transfer{.from = rank, .to = after(rank, lane_of(step) + 1), .lane = lane_of(step)};
  switch (shape_.operation) {
    case Operation::all_reduce:
    case Operation::reduce_scatter:
      // A block sets out from the rank after its owner, and so is complete when it gets there.
      transfer.source = block(before(rank, (step + 1) % shape_.ranks));
      transfer.reduces = step < shape_.ranks - 1;
      break;
    case Operation::all_gather: transfer.source = block(before(rank, step)); break;
    case Operation::all_to_all:
      // Every step is a permutation, so no rank is the target of an incast.
      transfer.source = block(transfer.to);
      transfer.destination = block(rank).offset;
      return transfer;
    case Operation::broadcast:
      if (rank != after(shape_.root, step)) return std::nullopt;
      [[fallthrough]];
    case Operation::send_receive: transfer.source = {0, shape_.length}; break;
  }
  transfer.destination = transfer.source.offset;
  return transfer;
}

std::optional<Transfer> Schedule::receive(uint32_t rank, uint32_t step) const {
  if (!halves()) return send(before(rank, lane_of(step) + 1), step);
  const std::optional<uint32_t> partner = Halving{shape_}.partner(rank, step);
  return partner ? send(*partner, step) : std::nullopt;
}

Position Schedule::prerequisite(Position write) const {
  if (write.step == 0 || shape_.operation == Operation::all_to_all) return {};
  // A rank that moved on to its next partner early would compete with that one's present partner.
  if (halves()) return {write.step, 0};
  // Otherwise a step passes on what the last one brought, chunk by chunk.
  return {write.step - 1, write.chunk + 1};
}

uint32_t Schedule::lanes() const {
  if (halves()) return Halving{shape_}.lanes();
  return shape_.operation == Operation::all_to_all ? steps_ : std::min(steps_, 1U);
}

uint64_t Schedule::connections() const {
  if (halves()) return Halving{shape_}.connections();
  return shape_.operation == Operation::broadcast ? steps_ : uint64_t{shape_.ranks} * lanes();
}

uint64_t Schedule::connection_of(const Transfer& transfer) const {
  if (halves()) return Halving{shape_}.connection_of(transfer);
  return uint64_t{before(transfer.from, shape_.root)} * lanes() + transfer.lane;
}

Connection Schedule::connection(uint64_t number) const {
  if (halves()) return Halving{shape_}.connection(number);
  const uint32_t from = after(shape_.root, static_cast<uint32_t>(number / lanes()));
  const auto lane = static_cast<uint32_t>(number % lanes());
  return {from, after(from, lane + 1), lane};
}

bool Schedule::is_last_use(uint32_t step) const {
  if (halves()) return Halving{shape_}.is_last_use(step);
  return !has_algorithms(shape_.operation) || step + 1 == steps_;
}

double Schedule::total_length() const {
  if (halves()) return Halving{shape_}.total_length();
  const double copies = has_algorithms(shape_.operation) ? steps_ : static_cast<double>(connections());
  return copies * static_cast<double>(shape_.length);
}

double Schedule::total_writes() const {
  const double senders = shape_.operation == Operation::broadcast ? 1 : shape_.ranks;
  return senders * steps_ + total_length() / static_cast<double>(shape_.chunk);
}

double counted_length(const Shape& shape) {
  return static_cast<double>(shape.length) * (shape.operation == Operation::all_to_all ? shape.ranks : 1);
}

double bus_factor(const Shape& shape) {
  if (shape.operation == Operation::send_receive || shape.operation == Operation::broadcast) return 1;
  const double others = (shape.ranks - 1.0) / shape.ranks;
  return shape.operation == Operation::all_reduce ? 2 * others : others;
}

}  // namespace mrc::collective

#include "protocol/collective/halving.hpp"

namespace mrc::collective {

// Level 0 exchanges halves of the buffer, and each further level half as much.
uint32_t Halving::level_of(uint32_t step) const {
  return is_halving(step) ? step - fold_steps() : steps() - fold_steps() - 1 - step;
}

// Nobody sees an all-reduce's blocks, so its largest exchanges can be between neighbours. The other
// operations must leave the blocks in the order of the ranks.
uint32_t Halving::bit_of(uint32_t level) const {
  return shape_.operation == Operation::all_reduce ? 1U << level : members_ >> (level + 1);
}

// The buffer has a place for each member. That of a pair holds the blocks of both.
uint64_t Halving::boundary(uint32_t place) const {
  if (shape_.operation == Operation::all_reduce) return cut(shape_.length, members_, place);
  return cut(shape_.length, shape_.ranks, place + std::min(place, folded_));
}

// What is left to a rank after the halving at this level.
Range Halving::share(uint32_t rank, uint32_t level) const {
  uint32_t first = 0;
  for (uint32_t above = 0; above <= level; ++above)
    if ((member_of(rank) & bit_of(above)) != 0) first += members_ >> (above + 1);
  return {boundary(first), boundary(first + (members_ >> (level + 1))) - boundary(first)};
}

std::optional<uint32_t> Halving::partner(uint32_t rank, uint32_t step) const {
  if (is_fold(step)) return is_paired(rank) ? std::optional{rank ^ 1} : std::nullopt;
  if (is_paired(rank) && rank % 2 == 0) return std::nullopt;
  return partner_at(rank, level_of(step));
}

std::optional<Transfer> Halving::fold(uint32_t rank, bool inward) const {
  if (inward != (rank % 2 == 0)) return std::nullopt;
  Range range{0, shape_.length};
  if (inward ? !reduces() : !gathers()) {
    const uint32_t even = rank & ~1U;
    range.offset = cut(shape_.length, shape_.ranks, even);
    range.length = cut(shape_.length, shape_.ranks, even + 1) - range.offset;
  }
  return Transfer{rank, rank ^ 1, levels_, range, range.offset, inward && reduces()};
}

std::optional<Transfer> Halving::send(uint32_t rank, uint32_t step) const {
  const std::optional<uint32_t> to = partner(rank, step);
  if (!to) return std::nullopt;
  if (is_fold(step)) return fold(rank, step == 0);
  const Range range = share(is_halving(step) ? *to : rank, level_of(step));
  return Transfer{rank, *to, level_of(step), range, range.offset, is_halving(step)};
}

uint64_t Halving::connection_of(const Transfer& transfer) const {
  if (transfer.lane == levels_) return exchanges() + transfer.from;
  return uint64_t{member_of(transfer.from)} * levels_ + transfer.lane;
}

Connection Halving::connection(uint64_t number) const {
  if (number >= exchanges()) {
    const auto from = static_cast<uint32_t>(number - exchanges());
    return {from, from ^ 1, levels_};
  }
  const uint32_t from = rank_of(static_cast<uint32_t>(number / levels_));
  const auto level = static_cast<uint32_t>(number % levels_);
  return {from, partner_at(from, level), level};
}

double Halving::total_length() const {
  const double one_way = (shape_.ranks - 1.0) * static_cast<double>(shape_.length);
  if (shape_.operation == Operation::all_reduce) return 2 * one_way;
  const uint64_t longer_blocks = std::min<uint64_t>(folded_, (shape_.length % shape_.ranks + 1) / 2);
  const uint64_t folded_blocks = shape_.length / shape_.ranks * folded_ + longer_blocks;
  return one_way + static_cast<double>(folded_blocks);
}

}  // namespace mrc::collective

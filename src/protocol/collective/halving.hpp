#pragma once

#include <bit>

#include "protocol/collective/schedule.hpp"

namespace mrc::collective {

// Schedule's arithmetic for recursive halving, which reduces, and doubling, which gathers. The exchanges
// are among a power of two of members. Each rank beyond that number folds: it hands its data to its neighbour
// in the first step, and gets the result from it in the last.
class Halving {
 public:
  explicit Halving(const Shape& shape)
      : shape_(shape),
        members_(std::bit_floor(shape.ranks)),
        levels_(static_cast<uint32_t>(std::countr_zero(members_))),
        folded_(shape.ranks - members_) {}

  uint32_t steps() const { return halvings() + doublings() + 2 * fold_steps(); }
  std::optional<uint32_t> partner(uint32_t rank, uint32_t step) const;
  std::optional<Transfer> send(uint32_t rank, uint32_t step) const;

  // One for each level, and then one for folding.
  uint32_t lanes() const { return levels_ + fold_steps(); }
  uint64_t connections() const { return exchanges() + 2 * folded_; }
  uint64_t connection_of(const Transfer& transfer) const;
  Connection connection(uint64_t number) const;
  bool is_last_use(uint32_t step) const { return doublings() == 0 || !is_halving(step); }

  double total_length() const;

 private:
  bool reduces() const { return shape_.operation != Operation::all_gather; }
  bool gathers() const { return shape_.operation != Operation::reduce_scatter; }
  uint32_t fold_steps() const { return folded_ > 0 ? 1 : 0; }  // at each end
  uint32_t halvings() const { return reduces() ? levels_ : 0; }
  uint32_t doublings() const { return gathers() ? levels_ : 0; }
  uint64_t exchanges() const { return uint64_t{members_} * levels_; }
  bool is_fold(uint32_t step) const { return folded_ > 0 && (step == 0 || step + 1 == steps()); }
  bool is_halving(uint32_t step) const { return !is_fold(step) && step - fold_steps() < halvings(); }
  uint32_t level_of(uint32_t step) const;

  // The first ranks are in pairs, of which the even one folds.
  bool is_paired(uint32_t rank) const { return rank < 2 * folded_; }
  uint32_t member_of(uint32_t rank) const { return is_paired(rank) ? rank / 2 : rank - folded_; }
  uint32_t rank_of(uint32_t member) const { return member < folded_ ? 2 * member + 1 : member + folded_; }

  uint32_t bit_of(uint32_t level) const;
  uint32_t partner_at(uint32_t rank, uint32_t level) const {
    return rank_of(member_of(rank) ^ bit_of(level));
  }
  uint64_t boundary(uint32_t place) const;
  Range share(uint32_t rank, uint32_t level) const;
  std::optional<Transfer> fold(uint32_t rank, bool inward) const;

  const Shape& shape_;
  uint32_t members_;
  uint32_t levels_;
  uint32_t folded_;
};

}  // namespace mrc::collective

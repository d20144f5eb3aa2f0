#include "protocol/collective/runner.hpp"

namespace mrc::collective {

Runner::Runner(const Schedule& schedule, uint32_t rank)
    : schedule_(&schedule), rank_(rank), arrivals_(schedule.lanes()) {}

void Runner::start() {
  seek(sending_, 0, &Schedule::send);
  seek(receiving_, 0, &Schedule::receive);
}

void Runner::seek(Cursor& cursor, uint32_t step, Lookup lookup) const {
  cursor.transfer.reset();
  for (; step < schedule_->steps(); ++step) {
    cursor.transfer = (schedule_->*lookup)(rank_, step);
    if (cursor.transfer) break;
  }
  cursor.position = {step, 0};
}

// Returns the chunk that it passed.
Transfer Runner::advance(Cursor& cursor, Lookup lookup) const {
  const Transfer& whole = *cursor.transfer;
  Transfer part = whole;
  part.source = schedule_->chunk(whole, cursor.position.chunk);
  part.destination += part.source.offset - whole.source.offset;
  if (++cursor.position.chunk == schedule_->chunks(whole)) seek(cursor, cursor.position.step + 1, lookup);
  return part;
}

bool Runner::awaits_partner(uint64_t lead) const {
  const Shape& shape = schedule_->shape();
  return shape.algorithm == Algorithm::halving_doubling && sending_.position.chunk > lead / shape.chunk &&
         receiving_.position.step == sending_.position.step && receiving_.position.chunk == 0;
}

std::optional<Runner::Write> Runner::next_write(uint64_t lead) {
  if (!sending_.transfer || awaits_partner(lead)) return std::nullopt;
  if (receiving_.position < schedule_->prerequisite(sending_.position)) return std::nullopt;
  const uint32_t step = sending_.position.step;
  const Transfer part = advance(sending_, &Schedule::send);
  return Write{part, sending_.position.step != step && schedule_->is_last_use(step)};
}

std::optional<Transfer> Runner::take() {
  if (!receiving_.transfer || arrivals_[receiving_.transfer->lane] == 0) return std::nullopt;
  --arrivals_[receiving_.transfer->lane];
  return advance(receiving_, &Schedule::receive);
}

}  // namespace mrc::collective

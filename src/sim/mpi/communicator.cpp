#include "sim/mpi/communicator.hpp"

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "softmrc/error.hpp"

namespace mrc::mpi {
namespace {

constexpr size_t kPiecesUnderWay = 8;

// Not a std::exception, so that nobody takes it for a failure of this rank.
struct AnotherHasLeft {};

// Most waits are over in microseconds. A long one must leave the core to a rank that has work.
class Backoff {
 public:
  void wait() {
    constexpr int kLooks = 200;
    if (looks_ < kLooks) {
      ++looks_;
      return std::this_thread::yield();
    }
    std::this_thread::sleep_for(nap_);
    nap_ = std::min(nap_ + nap_ / 8, std::chrono::microseconds{1000});
  }
  void wait_unless(bool progressed) {
    if (!progressed) return wait();
    *this = {};
  }

 private:
  int looks_ = 0;
  std::chrono::microseconds nap_{16};
};

}  // namespace

Ranks::Ranks(std::unique_ptr<Carrier> carrier, size_t piece_bytes)
    : carrier_(std::move(carrier)),
      rank_(carrier_->rank()),
      size_(carrier_->size()),
      piece_bytes_(piece_bytes),
      farewells_(size_) {}

void Ranks::post(uint32_t to, Serializer& serializer, Kind kind) {
  bytes_sent_ += serializer.put(kind).packed_bytes();
  carrier_->send(to, serializer.release());
}

std::optional<Ranks::Message> Ranks::fetch(uint32_t from) {
  std::optional<Bytes> bytes = carrier_->poll(from);
  if (!bytes) return std::nullopt;
  const auto kind = static_cast<Kind>(bytes->back());
  bytes->pop_back();
  Message message{kind, Serializer{std::move(*bytes)}};
  if (kind == Kind::farewell) message.serializer.carry(farewells_[from].ending, farewells_[from].cause);
  return message;
}

std::optional<Ranks::Message> Ranks::expect(uint32_t from) {
  std::optional<Message> message = fetch(from);
  if (farewells_[from].ending != Ending::none_yet) throw AnotherHasLeft{};
  return message;
}

std::optional<Serializer> Ranks::poll(uint32_t from) {
  std::optional<Message> message = expect(from);
  return message ? std::optional{std::move(message->serializer)} : std::nullopt;
}

Serializer Ranks::receive(uint32_t from) {
  for (Backoff backoff;; backoff.wait()) {
    if (std::optional<Serializer> serializer = poll(from)) return std::move(*serializer);
  }
}

// Returns whether there were any.
bool Ranks::read_pieces() {
  bool any = false;
  for (size_t at = awaited_.size(); at-- > 0;) {
    std::optional<Message> message = expect(awaited_[at]);
    if (!message) continue;
    any = true;
    if (message->serializer.has_more()) (*read_)(awaited_[at], message->serializer);
    if (message->kind == Kind::piece) continue;
    awaited_[at] = awaited_.back();
    awaited_.pop_back();
  }
  return any;
}

// A rank that waits for room reads from all the others meanwhile, so no circle of them can wait for ever.
void Ranks::send_piece(Outbox& outbox) {
  post(outbox.to_, outbox, Kind::piece);
  for (Backoff backoff; carrier_->backlog() > kPiecesUnderWay * piece_bytes_;)
    backoff.wait_unless(read_pieces());
}

void Ranks::exchange(const Write& write, const Read& read) {
  if (is_alone()) return;
  read_ = &read;
  for (uint32_t step = 1; step < size_; ++step) awaited_.push_back((rank_ + step) % size_);
  Outbox outbox{*this};
  for (uint32_t step = 1; step < size_; ++step) {
    outbox.to_ = (rank_ + step) % size_;
    write(outbox.to_, outbox);
    post(outbox.to_, outbox, Kind::whole);
  }
  for (Backoff backoff; !awaited_.empty() || carrier_->backlog() > 0;) backoff.wait_unless(read_pieces());
}

// Each rank's last message to every other says how it ended. Whatever is unread before that is dropped.
void Ranks::take_leave(Farewell own) {
  for (uint32_t step = 1; step < size_; ++step) {
    Serializer serializer = Serializer::of(own.ending, own.cause);
    post((rank_ + step) % size_, serializer, Kind::farewell);
  }
  farewells_[rank_] = std::move(own);
  Backoff backoff;
  for (bool waiting = true; waiting;) {
    waiting = carrier_->backlog() > 0;
    bool progressed = false;
    for (uint32_t from = 0; from < size_; ++from) {
      if (farewells_[from].ending != Ending::none_yet) continue;
      waiting = true;
      progressed |= fetch(from).has_value();
    }
    backoff.wait_unless(progressed);
  }
}

void Ranks::require_same(uint64_t digest, std::string_view what) {
  const std::vector<uint64_t> digests = all(digest);
  for (uint32_t rank = 1; rank < size_; ++rank) {
    if (digests[rank] != digests[0])
      throw BadInput(fmt::format("ranks 0 and {} differ in {}; all must be given the same command and files",
                                 rank, what));
  }
}

void Ranks::together(const std::function<void()>& work) {
  if (is_alone()) return work();
  Farewell own{Ending::well};
  bool cut_short = false;
  try {
    work();
  } catch (const AnotherHasLeft&) {
    cut_short = true;
  } catch (const BadInput& error) {
    own = {Ending::bad_input, error.what()};
  } catch (const std::bad_alloc&) {
    own = {Ending::failed, "ran out of memory"};
  } catch (const std::exception& error) {
    own = {Ending::failed, error.what()};
  }
  take_leave(std::move(own));
  if (!leads()) return;
  for (uint32_t rank = 0; rank < size_; ++rank) {
    const auto& [ending, cause] = farewells_[rank];
    if (ending == Ending::well) continue;
    const std::string message = rank == 0 ? cause : fmt::format("rank {}: {}", rank, cause);
    if (ending == Ending::bad_input) throw BadInput(message);
    throw Error(message);
  }
  if (cut_short) throw Error("a rank ended before the others; all must be given the same command");
}

}  // namespace mrc::mpi

#include "sim/mpi/communicator.hpp"

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "softmrc/error.hpp"

namespace mrc::mpi {
namespace {

constexpr size_t kPiecesUnderWay = 8;

// Not a std::exception, so that nobody takes it for a failure of this process.
struct AnotherHasLeft {};

// Most waits are over in microseconds. A long one must leave the core to a process that has work.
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

Communicator::Communicator(std::unique_ptr<Backend> backend, size_t piece_bytes)
    : backend_(std::move(backend)),
      self_(backend_->self()),
      size_(backend_->size()),
      piece_bytes_(piece_bytes),
      outcomes_(size_) {}

void Communicator::post(uint32_t to, Serializer& serializer, Kind kind) {
  bytes_sent_ += serializer.put(kind).packed_bytes();
  backend_->send(to, serializer.release());
}

std::optional<Communicator::Message> Communicator::fetch(uint32_t from) {
  std::optional<Bytes> bytes = backend_->poll(from);
  if (!bytes) return std::nullopt;
  const auto kind = static_cast<Kind>(bytes->back());
  bytes->pop_back();
  Message message{kind, Serializer{std::move(*bytes)}};
  if (kind == Kind::outcome) message.serializer.put_or_take(outcomes_[from].status, outcomes_[from].cause);
  return message;
}

std::optional<Communicator::Message> Communicator::expect(uint32_t from) {
  std::optional<Message> message = fetch(from);
  if (outcomes_[from].status != Status::running) throw AnotherHasLeft{};
  return message;
}

std::optional<Serializer> Communicator::poll(uint32_t from) {
  std::optional<Message> message = expect(from);
  return message ? std::optional{std::move(message->serializer)} : std::nullopt;
}

Serializer Communicator::receive(uint32_t from) {
  for (Backoff backoff;; backoff.wait()) {
    if (std::optional<Serializer> serializer = poll(from)) return std::move(*serializer);
  }
}

// Returns whether there were any.
bool Communicator::read_pieces() {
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

// A process that waits for room reads from all the others meanwhile, so no circle of them can wait for ever.
void Communicator::send_piece(Outbox& outbox) {
  post(outbox.to_, outbox, Kind::piece);
  for (Backoff backoff; backend_->backlog() > kPiecesUnderWay * piece_bytes_;)
    backoff.wait_unless(read_pieces());
}

void Communicator::exchange(const Write& write, const Read& read) {
  if (is_alone()) return;
  read_ = &read;
  for (uint32_t step = 1; step < size_; ++step) awaited_.push_back((self_ + step) % size_);
  Outbox outbox{*this};
  for (uint32_t step = 1; step < size_; ++step) {
    outbox.to_ = (self_ + step) % size_;
    write(outbox.to_, outbox);
    post(outbox.to_, outbox, Kind::whole);
  }
  for (Backoff backoff; !awaited_.empty() || backend_->backlog() > 0;) backoff.wait_unless(read_pieces());
}

// Each process's last message to every other says how it ended. Whatever is unread before that is dropped.
void Communicator::exchange_outcomes(Outcome own) {
  for (uint32_t step = 1; step < size_; ++step) {
    Serializer serializer = Serializer::of(own.status, own.cause);
    post((self_ + step) % size_, serializer, Kind::outcome);
  }
  outcomes_[self_] = std::move(own);
  Backoff backoff;
  for (bool waiting = true; waiting;) {
    waiting = backend_->backlog() > 0;
    bool progressed = false;
    for (uint32_t from = 0; from < size_; ++from) {
      if (outcomes_[from].status != Status::running) continue;
      waiting = true;
      progressed |= fetch(from).has_value();
    }
    backoff.wait_unless(progressed);
  }
}

void Communicator::require_same(uint64_t digest, std::string_view what) {
  const std::vector<uint64_t> digests = all(digest);
  for (uint32_t process = 1; process < size_; ++process) {
    if (digests[process] != digests[0])
      throw BadInput(fmt::format("ranks 0 and {} differ in {}; all must be given the same command and files",
                                 process, what));
  }
}

void Communicator::together(const std::function<void()>& work) {
  if (is_alone()) return work();
  Outcome own{Status::done};
  bool cut_short = false;
  try {
    work();
  } catch (const AnotherHasLeft&) {
    cut_short = true;
  } catch (const BadInput& error) {
    own = {Status::bad_input, error.what()};
  } catch (const std::bad_alloc&) {
    own = {Status::failed, "ran out of memory"};
  } catch (const std::exception& error) {
    own = {Status::failed, error.what()};
  }
  exchange_outcomes(std::move(own));
  if (!leads()) return;
  for (uint32_t process = 0; process < size_; ++process) {
    const auto& [status, cause] = outcomes_[process];
    if (status == Status::done) continue;
    const std::string message = process == 0 ? cause : fmt::format("rank {}: {}", process, cause);
    if (status == Status::bad_input) throw BadInput(message);
    throw Error(message);
  }
  if (cut_short) throw Error("a rank ended before the others; all must be given the same command");
}

}  // namespace mrc::mpi

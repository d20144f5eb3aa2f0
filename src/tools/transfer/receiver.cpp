#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/core/ring.hpp"
#include "tools/transfer/session.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::transfer {
namespace {

// Credit is returned in eighths of the sender's allowance, so it is never left waiting for one.
constexpr uint32_t kCreditsPerAllowance = 8;

class Receiver {
 public:
  Receiver(Sink& sink, Session& session) : sink_(sink), session_(session), ring_(session.ring()) {}

  Summary run() {
    while (!end_ || delivered() < announced_) {
      for (const Message& message : step()) on_message(message);
      session_.report_progress(delivered());
    }
    verify(*end_);
    sink_.sync();
    // The sender may have given up meanwhile, and must not be contradicted.
    for (const Message& message : session_.poll()) on_message(message);
    sink_.commit();
    return session_.summary(digest_);
  }

 private:
  uint64_t delivered() const { return digest_.length(); }

  std::span<const Message> step() {
    if (delivered() == announced_) return session_.wait();
    const size_t offset = delivered() % ring_.size();
    const std::span<const std::byte> ready = ring_.subspan(
        offset, std::min<uint64_t>({announced_ - delivered(), ring_.size() - offset, kLargestChunk}));
    const size_t taken = sink_.write(ready);
    if (taken == 0) return session_.wait({.fd = sink_.descriptor(), .events = POLLOUT});
    digest_.update(ready.first(taken));
    return_credit();
    return session_.poll();
  }

  void return_credit() {
    while (drained_ < chunk_ends_.size() && chunk_ends_[drained_] <= delivered()) ++drained_;
    if (drained_ == 0 || end_) return;
    const uint64_t freed = chunk_ends_[drained_ - 1];
    if (drained_ < kMaxChunks / kCreditsPerAllowance &&
        freed - credited_ < ring_.size() / kCreditsPerAllowance) {
      return;
    }
    session_.send_credit(drained_);
    credited_ = freed;
    for (; drained_ > 0; --drained_) chunk_ends_.pop_front();
  }

  void on_message(Message message) {
    if (end_) session_.reject("a message after the end");
    if (message.kind == Message::Kind::chunk) {
      on_chunk(message.value);
    } else if (message.kind == Message::Kind::end) {
      end_ = session_.peers_end_mark();
    } else {
      session_.reject("a message out of turn");
    }
  }

  void on_chunk(uint32_t size) {
    if (size == 0 || size > ring_.size() - announced_ % ring_.size()) {
      session_.reject("a chunk of an impossible size");
    }
    announced_ += size;
    if (announced_ - credited_ > ring_.size() || chunk_ends_.size() == kMaxChunks) {
      session_.reject("a chunk without credit");
    }
    chunk_ends_.push_back(announced_);
  }

  void verify(const EndMark& sent) const {
    if (sent.length != delivered()) {
      throw Error(
          fmt::format("the stream is damaged: {} bytes were sent and {} arrived", sent.length, delivered()));
    }
    if (sent != digest_.end_mark())
      throw Error("the stream is damaged: its digest differs from the sender's");
  }

  Sink& sink_;
  Session& session_;
  std::span<const std::byte> ring_;
  Digest digest_;
  uint64_t announced_ = 0;
  uint64_t credited_ = 0;
  Ring<uint64_t> chunk_ends_;  // of the chunks without credit
  uint32_t drained_ = 0;       // how many of them the sink has taken
  std::optional<EndMark> end_;
};

}  // namespace

Summary receive(Sink& sink, Device& device, Rendezvous rendezvous, const Options& options) {
  Session session(Role::receiver, device, std::move(rendezvous), options);
  try {
    Summary summary = Receiver(sink, session).run();
    session.say_done();
    return summary;
  } catch (const PeerFailure&) {
    session.say_goodbye();
    throw;
  } catch (const std::exception& error) {
    session.say_failure(error.what());
    throw;
  }
}

}  // namespace mrc::transfer

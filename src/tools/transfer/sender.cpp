#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/core/ring.hpp"
#include "tools/transfer/session.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::transfer {
namespace {

// How far reading may run ahead of the acknowledgements: about as much as the network has lately
// carried in half a second. A failure's reason queues behind that, and must get through in time.
class ReadAhead {
 public:
  uint64_t limit(Clock::time_point now, uint64_t acknowledged) {
    if (now - period_start_ >= kPeriod) {
      period_start_ = now;
      before_last_period_ = std::exchange(before_this_period_, acknowledged);
    }
    return kLeast + acknowledged - before_last_period_;
  }

 private:
  static constexpr Duration kPeriod = 250ms;
  static constexpr uint64_t kLeast = 2 * kLargestChunk;

  Clock::time_point period_start_;
  uint64_t before_this_period_ = 0;
  uint64_t before_last_period_ = 0;
};

class Sender {
 public:
  Sender(Source& source, Session& session) : source_(source), session_(session), ring_(session.ring()) {}

  Summary run() {
    while (!done_) {
      for (const Message& message : step()) on_message(message);
      session_.report_progress(session_.acknowledged_bytes());
    }
    return session_.summary(digest_);
  }

  bool has_sent_all() const { return ended_; }

 private:
  std::span<const Message> step() {
    if (all_read_ && !ended_) return end_if_confirmed();
    const std::span<std::byte> room = ended_ ? std::span<std::byte>() : next_room();
    if (room.empty()) return session_.wait();
    const std::optional<size_t> size = source_.read(room);
    if (!size) return session_.wait({.fd = source_.descriptor(), .events = POLLIN});
    all_read_ = *size == 0;
    if (all_read_) return end_if_confirmed();
    session_.send_chunk(digest_.length() % ring_.size(), *size);
    digest_.update(room.first(*size));
    uncredited_.push_back(static_cast<uint32_t>(*size));
    return session_.poll();
  }

  std::span<const Message> end_if_confirmed() {
    // Ctrl-C also kills whatever feeds our pipe, and that is not the stream's end.
    session_.check_interruption();
    if (source_.confirm(digest_)) {
      session_.send_end(digest_.end_mark());
      ended_ = true;
    }
    return session_.poll();
  }

  // Where the next chunk goes. Its place must be free in both rings, and whole, lest chunks dwindle.
  std::span<std::byte> next_room() {
    const uint64_t sent = digest_.length();
    const uint64_t acknowledged = session_.acknowledged_bytes();
    const size_t offset = sent % ring_.size();
    const size_t size = std::min({kLargestChunk, ring_.size() / 4, ring_.size() - offset});
    const bool fits = uncredited_.size() < kMaxChunks &&
                      sent + size <= std::min(credited_, acknowledged) + ring_.size() &&
                      sent + size <= acknowledged + read_ahead_.limit(Clock::now(), acknowledged);
    return ring_.subspan(offset, fits ? size : 0);
  }

  void on_message(Message message) {
    if (message.kind == Message::Kind::credit) {
      if (message.value > uncredited_.size()) session_.reject("credit for chunks that were never sent");
      for (uint32_t count = 0; count < message.value; ++count) {
        credited_ += uncredited_.front();
        uncredited_.pop_front();
      }
    } else if (message.kind == Message::Kind::done && ended_) {
      done_ = true;
    } else {
      session_.reject("a message out of turn");
    }
  }

  Source& source_;
  Session& session_;
  std::span<std::byte> ring_;
  Digest digest_;
  ReadAhead read_ahead_;
  Ring<uint32_t> uncredited_;  // the sizes of the chunks in the receiver's ring
  uint64_t credited_ = 0;
  bool all_read_ = false;
  bool ended_ = false;
  bool done_ = false;
};

}  // namespace

Summary send(Source& source, Device& device, Rendezvous rendezvous, const Options& options) {
  Session session(Role::sender, device, std::move(rendezvous), options, source.expected_size());
  Sender sender(source, session);
  try {
    Summary summary = sender.run();
    session.say_goodbye();
    return summary;
  } catch (const PeerFailure&) {
    session.say_goodbye();
    throw;
  } catch (const std::exception& error) {
    session.say_failure(error.what());
    if (!sender.has_sent_all()) throw;
    throw Error(fmt::format(
        "{}; the receiver's verdict never came, so it may or may not have the whole stream", error.what()));
  }
}

}  // namespace mrc::transfer

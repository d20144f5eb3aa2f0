#pragma once

// The processes that share one piece of work, as one of them sees them.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/serializer.hpp"
#include "sim/mpi/backend.hpp"

namespace mrc::mpi {

// They are numbered from 0, and the first leads: it alone has the results and speaks to the user. One thread
// at a time may call.
class Communicator {
 public:
  // A message for one process that may leave in pieces, so that neither end ever holds much of it.
  class Outbox : public Serializer {
   public:
    // What has been packed so far can be read by itself.
    void may_cut() {
      if (packed_bytes() >= communicator_.piece_bytes_) communicator_.send_piece(*this);
    }

   private:
    friend class Communicator;
    explicit Outbox(Communicator& communicator) : communicator_(communicator) {}

    Communicator& communicator_;
    uint32_t to_ = 0;
  };

  using Write = std::function<void(uint32_t to, Outbox& outbox)>;
  using Read = std::function<void(uint32_t from, Serializer& piece)>;

  // One process by itself.
  Communicator() = default;
  explicit Communicator(std::unique_ptr<Backend> backend, size_t piece_bytes = 128 << 10);

  uint32_t self() const { return self_; }
  uint32_t size() const { return size_; }
  bool leads() const { return self_ == 0; }
  bool is_alone() const { return size_ == 1; }
  uint32_t on_machine() const { return backend_ ? backend_->processes_on_machine() : 1; }
  uint64_t bytes_sent() const { return bytes_sent_; }

  // Every process calls this once, and the rest only within `work`. If that throws on any process, it throws
  // on each that waits for that one, so none hangs. Only the leader passes the exception on, with its cause.
  void together(const std::function<void()>& work);

  void send(uint32_t to, Serializer serializer) { post(to, serializer, Kind::whole); }
  std::optional<Serializer> poll(uint32_t from);
  Serializer receive(uint32_t from);

  // All processes call these alike. Each writes to every other, and reads what they have written, in any
  // order and perhaps from within may_cut(). Empty pieces are not read.
  void exchange(const Write& write, const Read& read);
  // Everyone's value, by process.
  template <class T>
  std::vector<T> all(const T& own) {
    std::vector<T> values(size_, own);
    exchange([&](uint32_t /*to*/, Outbox& outbox) { outbox.put(own); },
             [&](uint32_t from, Serializer& piece) { piece.put_or_take(values[from]); });
    return values;
  }
  // Throws BadInput unless all have the same digest of `what`.
  void require_same(uint64_t digest, std::string_view what);

 private:
  enum class Kind : uint8_t { whole, piece, outcome };
  enum class Status : uint8_t { running, done, failed, bad_input };

  struct Outcome {
    Status status = Status::running;
    std::string cause;
  };
  struct Message {
    Kind kind;
    Serializer serializer;
  };

  void post(uint32_t to, Serializer& serializer, Kind kind);
  std::optional<Message> fetch(uint32_t from);
  std::optional<Message> expect(uint32_t from);
  void send_piece(Outbox& outbox);
  bool read_pieces();
  void exchange_outcomes(Outcome own);

  std::unique_ptr<Backend> backend_;
  uint32_t self_ = 0;
  uint32_t size_ = 1;
  size_t piece_bytes_ = 0;
  uint64_t bytes_sent_ = 0;
  std::vector<Outcome> outcomes_;  // by process
  // Of the exchange under way.
  const Read* read_ = nullptr;
  std::vector<uint32_t> awaited_;
};

}  // namespace mrc::mpi

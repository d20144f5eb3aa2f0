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

// Rank 0 leads: it alone has the results and speaks to the user. One thread at a time may call.
class Ranks {
 public:
  // A serializer for one rank that may leave in pieces, so that neither end ever holds much of it.
  class Outbox : public Serializer {
   public:
    // What has been packed so far can be read by itself.
    void may_cut() {
      if (packed_bytes() >= ranks_.piece_bytes_) ranks_.send_piece(*this);
    }

   private:
    friend class Ranks;
    explicit Outbox(Ranks& ranks) : ranks_(ranks) {}

    Ranks& ranks_;
    uint32_t to_ = 0;
  };

  using Write = std::function<void(uint32_t to, Outbox& outbox)>;
  using Read = std::function<void(uint32_t from, Serializer& piece)>;

  // One process by itself.
  Ranks() = default;
  explicit Ranks(std::unique_ptr<Carrier> carrier, size_t piece_bytes = 128 << 10);

  uint32_t rank() const { return rank_; }
  uint32_t size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  bool is_alone() const { return size_ == 1; }
  uint32_t on_machine() const { return carrier_ ? carrier_->ranks_on_machine() : 1; }
  uint64_t bytes_sent() const { return bytes_sent_; }

  // Every rank calls this once, and the rest only within `work`. If that throws on any rank, it throws on
  // each that waits for that one, so none hangs. Only the leader passes the exception on, with its cause.
  void together(const std::function<void()>& work);

  void send(uint32_t to, Serializer serializer) { post(to, serializer, Kind::whole); }
  std::optional<Serializer> poll(uint32_t from);
  Serializer receive(uint32_t from);

  // All ranks call these alike. Each writes to every other, and reads what they have written, in any order
  // and perhaps from within may_cut(). Empty pieces are not read.
  void exchange(const Write& write, const Read& read);
  // Everyone's value, by rank.
  template <class T>
  std::vector<T> all(const T& own) {
    std::vector<T> values(size_, own);
    exchange([&](uint32_t /*to*/, Outbox& outbox) { outbox.put(own); },
             [&](uint32_t from, Serializer& piece) { piece.carry(values[from]); });
    return values;
  }
  // Throws BadInput unless all have the same digest of `what`.
  void require_same(uint64_t digest, std::string_view what);

 private:
  enum class Kind : uint8_t { whole, piece, farewell };
  enum class Ending : uint8_t { none_yet, well, failed, bad_input };

  struct Farewell {
    Ending ending = Ending::none_yet;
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
  void take_leave(Farewell own);

  std::unique_ptr<Carrier> carrier_;
  uint32_t rank_ = 0;
  uint32_t size_ = 1;
  size_t piece_bytes_ = 0;
  uint64_t bytes_sent_ = 0;
  std::vector<Farewell> farewells_;  // by rank
  // Of the exchange under way.
  const Read* read_ = nullptr;
  std::vector<uint32_t> awaited_;
};

}  // namespace mrc::mpi

#pragma once

#include <cstdint>

#include "base/core/ring.hpp"
#include "protocol/engine/types.hpp"

namespace mrc::engine {

// Which packets have arrived. While they come in order it is two counters and holds no memory.
class Arrivals {
 public:
  // Packets that became contiguous with the in-order point, up to the end of at most one message.
  struct Run {
    bool ends_message = false;
    bool asked = false;  // one of them requested an acknowledgement
  };

  // 64 packets' state, for a SACK.
  struct Report {
    Seq base = 0;
    uint64_t bitmap = 0;
  };

  Seq expected() const { return expected_; }
  Seq highest() const { return highest_; }
  uint32_t out_of_order() const { return out_of_order_; }
  bool has(Seq seq) const {
    return seq < expected_ || (seq <= highest_ && (word(seq).arrived & bit(seq)) != 0);
  }

  // Records the expected packet. Then take_run() while has(expected()).
  void accept_next() { advance(1); }
  Run take_run(int most_packets);

  // Records a packet that the in-order point cannot pass yet.
  void hold(Seq seq, bool ends_message, bool asked);

  // Notes that a SACK names this packet as its trigger.
  void mark_reported(Seq seq);

  // Covers the lowest packet that no SACK has reported. If there is none it covers the newest
  // packets, or with `review` the oldest gap, whose first report may have been lost.
  // The bitmap stays below the end of the PSN window, which holds `window` packets.
  Report report(bool review, Seq window);

  void prefetch() const { words_.prefetch(192); }
  size_t heap_bytes() const { return words_.heap_bytes(); }

 private:
  struct Word {
    uint64_t arrived = 0;
    uint64_t unreported = 0;
    uint64_t ends_message = 0;
    uint64_t asked = 0;
  };

  static uint64_t bit(Seq seq) { return uint64_t{1} << (seq & 63); }
  uint32_t index(Seq seq) const { return static_cast<uint32_t>((seq >> 6) - (expected_ >> 6)); }
  Word& word(Seq seq) { return words_[index(seq)]; }
  const Word& word(Seq seq) const { return words_[index(seq)]; }
  void advance(int count);
  Seq lowest_unreported() const;

  Ring<Word> words_;  // from the one that holds expected_ to the one that holds highest_
  Seq expected_ = 0;
  Seq highest_ = -1;
  uint32_t out_of_order_ = 0;
};

}  // namespace mrc::engine

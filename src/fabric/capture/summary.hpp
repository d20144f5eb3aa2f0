#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "fabric/capture/dissector.hpp"

namespace mrc::capture {

// The totals of a capture, in constant memory.
class Summary {
 public:
  void add(const Record& record, const Dissection& dissection);

  Time start() const { return start_; }  // of the first frame
  uint64_t packets() const { return packets_; }
  uint64_t undecided() const { return undecided_; }

  // A few lines.
  std::string text() const;

 private:
  void add(const Sighting& sighting);

  std::map<std::string_view, uint64_t> kinds_;
  Time start_{};
  Time earliest_ = kNever;
  Time latest_{};
  uint64_t frames_ = 0;
  uint64_t other_frames_ = 0;
  uint64_t undecided_ = 0;
  uint64_t packets_ = 0;
  uint64_t data_bytes_ = 0;
  uint64_t retransmitted_ = 0;
  uint64_t trimmed_ = 0;
  uint64_t congested_ = 0;
  uint64_t bad_icrc_ = 0;
  uint64_t malformed_ = 0;
  uint64_t encrypted_ = 0;
  uint64_t snapped_ = 0;
};

}  // namespace mrc::capture

#pragma once

// Classic pcap of whole Ethernet frames, with nanosecond times.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/core/time.hpp"

namespace mrc::capture {

// For one thread at a time. Only whole records leave its buffer, so the file stays valid if the process dies.
class Writer {
 public:
  // Creates or empties the file, which takes the first `limit` frames. Throws BadInput if it cannot be
  // opened.
  Writer(std::string path, uint64_t limit);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();  // flushes

  // A copy into the buffer, and a system call every 256 KiB. `time` counts from 1970. Never throws: frames
  // past the limit, or after a failure, are only counted.
  void write(Time time, std::span<const uint8_t> frame) {
    ++offered_;
    if (!stopped()) append(time, frame);
  }

  // Never throws. A failure stops the capture and cuts the file back to its last whole frame.
  void flush();

  // Flushes, then throws Error if any write has failed, as on a full disk.
  void finish();

  bool stopped() const { return failure_ != 0 || frames() == limit_; }
  uint64_t frames() const { return saved_frames_ + buffered_frames_; }
  uint64_t missed() const { return offered_ - frames(); }
  const std::string& path() const { return path_; }

  // For the user: "captured 20000 frames in x.pcap, and stopped at that limit (518 more passed)".
  std::string summary() const;

 private:
  void append(Time time, std::span<const uint8_t> frame);
  void keep_whole_records(size_t written);

  std::string path_;
  uint64_t limit_;
  std::vector<uint8_t> buffer_;
  uint64_t offered_ = 0;
  uint64_t buffered_frames_ = 0;
  uint64_t saved_frames_ = 0;
  uint64_t saved_bytes_ = 0;
  int file_ = -1;
  int failure_ = 0;  // an errno
};

// Throws BadInput if the path names an inherited descriptor of a file that holds something already, as
// `3>>log` does. A capture can neither follow those bytes nor take their place.
void refuse_appending(const std::string& path);

// What to add to a reading of the steady clock to get the time since 1970.
Duration steady_clock_epoch();

}  // namespace mrc::capture

#pragma once

// Reads pcap and pcapng one frame at a time, whatever the file's size.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/time.hpp"

struct pcap;

namespace mrc::capture {

struct Record {
  uint64_t number = 0;  // from 1, as in Wireshark
  Time time{};          // since 1970
  uint32_t size = 0;    // on the wire

  // Always Ethernet: any other link header is replaced by one without addresses.
  std::span<const uint8_t> bytes;
  uint32_t missing = 0;  // how many more the snap length left out
};

class Reader {
 public:
  // "-" is standard input. Throws BadInput for anything but a capture of a link that carries IP.
  explicit Reader(const std::string& path);

  // Valid until the next call. Throws BadInput where the file is cut short or damaged.
  std::optional<Record> next();

  // True of a pipe, whose next frame may be long in coming.
  bool live() const { return live_; }

 private:
  std::span<const uint8_t> as_ethernet(std::span<const uint8_t> bytes);

  std::string name_;
  std::unique_ptr<pcap, void (*)(pcap*)> file_;
  std::vector<uint8_t> rewritten_;
  uint64_t count_ = 0;
  int link_type_ = 0;
  bool live_ = false;
};

}  // namespace mrc::capture

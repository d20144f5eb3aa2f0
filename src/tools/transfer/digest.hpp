#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "tools/transfer/protocol.hpp"

struct XXH3_state_s;

namespace mrc::transfer {

// The length and XXH3-128 of what has passed so far. It detects accidents, not forgery.
class Digest {
 public:
  Digest();

  void update(std::span<const std::byte> bytes);

  uint64_t length() const { return length_; }
  EndMark end_mark() const;
  std::string text() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
  uint64_t length_ = 0;
};

}  // namespace mrc::transfer

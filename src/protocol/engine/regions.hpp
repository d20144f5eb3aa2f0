#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/core/prefetch.hpp"

namespace mrc::engine {

struct Region {
  uint64_t address = 0;  // as peers name its first byte
  uint64_t size = 0;
  uint64_t destination = 0;  // as the driver does
  uint32_t key = 0;
  uint32_t domain = 0;
  bool writable = true;
};

// The memory that peers may write, by key.
class Regions {
 public:
  // Returns false if the key is taken or the addresses wrap.
  bool add(const Region& region);
  void remove(uint32_t key);

  // The driver's address for a write, if its key, domain, rights and bounds are all in order.
  std::optional<uint64_t> resolve(uint32_t key, uint32_t domain, uint64_t address, uint64_t size) const;

  void prefetch() const { mrc::prefetch(by_key_.data()); }

 private:
  std::vector<Region>::const_iterator position(uint32_t key) const;

  std::vector<Region> by_key_;
};

}  // namespace mrc::engine

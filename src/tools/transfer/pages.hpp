#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>

#include "base/os/file_descriptor.hpp"

namespace mrc::transfer {

// Zeroed memory that costs nothing until it is touched, so that a short stream stays small.
class Pages {
 public:
  explicit Pages(size_t size) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw system_failure("allocating the stream's buffer");
    madvise(start, size, MADV_HUGEPAGE);
    bytes_ = {static_cast<std::byte*>(start), size};
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(bytes_.data(), bytes_.size()); }

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace mrc::transfer

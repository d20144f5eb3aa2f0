#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <string>

#include "base/os/file_descriptor.hpp"

namespace mrc::device {

// The start of a file, shared and writable.
class Mapping {
 public:
  Mapping(int file, size_t size, const std::string& what)
      : start_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)), size_(size) {
    if (start_ == MAP_FAILED) throw system_failure("mapping " + what);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(start_, size_); }

  uint8_t* data() const { return static_cast<uint8_t*>(start_); }

 private:
  void* start_;
  size_t size_;
};

}  // namespace mrc::device

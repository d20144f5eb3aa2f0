#pragma once

#include <memory>

namespace mrc {

// A descriptor that a forked child loses at once. A child that kept a lock or a socket open would make
// its dead parent seem alive.
class PrivateDescriptor {
 public:
  PrivateDescriptor() = default;
  explicit PrivateDescriptor(int descriptor);

  int get() const { return descriptor_ ? *descriptor_ : -1; }
  explicit operator bool() const { return get() >= 0; }

 private:
  struct Closer {
    void operator()(int* descriptor) const;
  };
  std::unique_ptr<int, Closer> descriptor_;
};

}  // namespace mrc

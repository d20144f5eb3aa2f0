#include "base/os/private_descriptor.hpp"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <set>
#include <utility>

namespace mrc {
namespace {

class OpenDescriptors {
 public:
  // Never destroyed, because a device may outlast static objects.
  static OpenDescriptors& instance() {
    static auto* const only = new OpenDescriptors;
    return *only;
  }

  void add(int* descriptor) {
    const std::lock_guard lock(mutex_);
    all_.insert(descriptor);
  }
  void close(int* descriptor) {
    const std::lock_guard lock(mutex_);
    if (*descriptor >= 0) ::close(*descriptor);
    all_.erase(descriptor);
  }

 private:
  OpenDescriptors() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().close_in_child(); });
  }
  void close_in_child() {
    for (int* const descriptor : all_) {
      if (*descriptor >= 0) ::close(std::exchange(*descriptor, -1));
    }
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::set<int*> all_;
};

}  // namespace

PrivateDescriptor::PrivateDescriptor(int descriptor) {
  if (descriptor < 0) return;
  descriptor_.reset(new int(descriptor));
  OpenDescriptors::instance().add(descriptor_.get());
}

void PrivateDescriptor::Closer::operator()(int* descriptor) const {
  OpenDescriptors::instance().close(descriptor);
  delete descriptor;
}

}  // namespace mrc

#pragma once

// What a test can do to the open device, and a program cannot.

#include "verbs/adapter.hpp"

namespace mrc::test {

inline void lose(double share) {
  const std::shared_ptr<verbs::Adapter> adapter = verbs::Adapter::of_this_process();
  const verbs::Adapter::Lock lock(*adapter);
  for (const unsigned plane : {0, 1}) lock->intake().inject_loss(plane, share);
}

inline transport::Counters counters() {
  const std::shared_ptr<verbs::Adapter> adapter = verbs::Adapter::of_this_process();
  return verbs::Adapter::Lock(*adapter)->nic().counters();
}

}  // namespace mrc::test

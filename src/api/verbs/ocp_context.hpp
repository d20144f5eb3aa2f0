#pragma once

#include "api/verbs/notifier.hpp"
#include "mrc.h"

struct mrc_context {
  mrc::verbs::Scope scope;
  uint32_t version;
  std::atomic<uint32_t> hints{0};
};

namespace mrc::verbs {

// The opaque types are the verbs structures under another name.
inline mrc_cq* opaque(ibv_cq* cq) { return reinterpret_cast<mrc_cq*>(cq); }

}  // namespace mrc::verbs

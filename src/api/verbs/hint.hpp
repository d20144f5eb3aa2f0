#pragma once

#include "api/verbs/ocp_context.hpp"

// Hints are advisory. They are kept and can be read back, but windows here are measured and need none.
struct mrc_qp_hint {
  mrc_context& context;
  mrc_qp_hint_attr attributes;
  std::mutex mutex;
  std::atomic<unsigned> users{0};
};

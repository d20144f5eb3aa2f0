#pragma once

// Traffic that ranks make together: a collective, or a training job.

namespace mrc::scenario {

struct Collective {};

struct Training {};

}  // namespace mrc::scenario

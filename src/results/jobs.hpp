#pragma once

// What collectives and training jobs report beyond their flows.

namespace mrc::results {

struct Collective {};

struct Training {};

}  // namespace mrc::results

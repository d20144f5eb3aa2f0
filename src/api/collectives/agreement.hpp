#pragma once

#include "api/collectives/call.hpp"

namespace mrc::group {

// "all-reduce (sum) of 1000 float32"
std::string describe(const Signature& signature, std::span<const int> labels);

// Throws Error, naming the ranks that differ from the majority, unless all have made the same call.
void require_agreement(std::span<const Signature> by_rank, std::span<const int> labels);

}  // namespace mrc::group

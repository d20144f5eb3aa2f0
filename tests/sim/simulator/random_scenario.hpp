#pragma once

#include <cstdint>
#include <string>

namespace mrc::sim::test {

// A small, busy scenario in TOML, with a duration, in which everything follows from the seed.
std::string random_scenario(uint64_t seed);

}  // namespace mrc::sim::test

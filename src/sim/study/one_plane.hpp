#pragma once

#include <string>
#include <vector>

#include "sim/scenario/reader.hpp"

namespace mrc::study {

struct Conversion {
  std::vector<std::string> overrides;
  std::vector<std::string> notes;  // what the user should know of them, a sentence each
};

// To the fabric that RoCE is built on in practice: the same wiring, as one plane at the NIC's full rate.
Conversion to_one_plane(const scenario::Loaded& loaded);

}  // namespace mrc::study

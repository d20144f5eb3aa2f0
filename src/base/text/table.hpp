#pragma once

#include <string>
#include <vector>

namespace mrc {

// Aligns rows of cells in columns: the first `left_aligned` to the left, the rest to the right.
std::string format_table(const std::vector<std::vector<std::string>>& rows, size_t left_aligned);

}  // namespace mrc

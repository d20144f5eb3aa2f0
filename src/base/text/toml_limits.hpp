#pragma once

// toml++ overflows the stack on a key of very many parts, takes quadratic time over dotted keys and table
// names, and needs up to a hundred times the size of a text in memory. So these are counted before it runs.

#include <string_view>

namespace mrc {

// Throws BadInput with the file, the line and the limit. Errors of syntax are left to the parser.
void check_toml_limits(std::string_view text, std::string_view file_name);

}  // namespace mrc

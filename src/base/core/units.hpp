#pragma once

// Quantities as people write and read them. The parsers throw BadInput with the cause and a
// suggestion; the caller adds the place.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/core/time.hpp"

namespace mrc {

uint64_t parse_size(std::string_view text);      // 4096, 2MB, 1.5MiB
Duration parse_duration(std::string_view text);  // 500ns, 50us, 2s
double parse_rate(std::string_view text);        // 100Gb/s, 12.5GB/s; in bits a second
double parse_share(std::string_view text);       // 0.1%; from 0 to 1

// Three significant digits: 1.5 MiB, 12.3 us, 100 Gb/s.
std::string format_size(uint64_t bytes);
std::string format_duration(Duration span);
std::string format_rate(double bits_per_second);

}  // namespace mrc

#pragma once

// Numbers and users' names in sentences.

#include <cstdint>
#include <string>
#include <string_view>

namespace mrc {

std::string format_count(uint64_t count);                    // 131,072
std::string counted(uint64_t count, std::string_view noun);  // 1 flow, 1,024 flows
std::string format_money(double amount);                     // 0.0123, 4.5, 12,288
std::string format_percent(double share);                    // 0.012%, 96.3%
std::string format_microseconds(double microseconds);        // as format_duration does
std::string format_long_time(double seconds);                // roughly: 0.2 s, 40 s, 12 min, 3.5 h, 20 days

// Shortened, and without the control characters that a terminal would obey.
std::string printable_name(std::string_view name);

}  // namespace mrc

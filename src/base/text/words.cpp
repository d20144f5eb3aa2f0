#include "base/text/words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/units.hpp"

namespace mrc {

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_money(double amount) {
  return amount >= 100 ? format_count(static_cast<uint64_t>(std::min(std::round(amount), 1e19)))
                       : fmt::format("{:.3g}", amount);
}

std::string format_percent(double share) {
  const double percent = share * 100;
  if (percent > 0 && percent < 0.001) return "<0.001%";
  return percent >= 999.5 ? fmt::format("{:.0f}%", percent) : fmt::format("{:.3g}%", percent);
}

std::string format_microseconds(double microseconds) {
  constexpr double kMostNanoseconds = 1e18;
  return format_duration(Duration{std::llround(std::clamp(microseconds * 1e3, 0.0, kMostNanoseconds))});
}

std::string format_long_time(double seconds) {
  constexpr double kMinute = 60;
  constexpr double kHour = 60 * kMinute;
  constexpr double kDay = 24 * kHour;
  if (seconds >= 2 * kDay) return fmt::format("{:.0f} days", seconds / kDay);
  if (seconds >= 99 * kMinute) return fmt::format("{:.2g} h", seconds / kHour);
  if (seconds >= 99) return fmt::format("{:.2g} min", seconds / kMinute);
  return fmt::format("{:.2g} s", std::max(seconds, 0.01));
}

std::string printable_name(std::string_view name) {
  constexpr size_t kLongest = 60;
  std::string shown;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues = (byte & 0xc0) == 0x80;
    if (shown.size() >= kLongest && !continues) return shown + "...";
    if (continues && byte < 0xa0 && shown.ends_with('\xc2')) {  // U+0080 to U+009F are controls too
      shown.back() = ' ';
    } else {
      shown += byte < ' ' || byte == 0x7f ? ' ' : letter;
    }
  }
  return shown;
}

}  // namespace mrc

#include "tools/demo/display.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/core/units.hpp"

namespace mrc::demo {
namespace {

constexpr size_t kBarWidth = 16;
constexpr size_t kPathsWidth = 16;
constexpr size_t kHistoryWidth = 72;
constexpr size_t kEighths = 8;
constexpr Duration kLineInterval = 500ms;

constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kCyan = "36";

std::string_view environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string_view locale = environment(name);
    if (!locale.empty()) return locale.find("UTF-8") != locale.npos || locale.find("utf8") != locale.npos;
  }
  return false;
}

std::string repeat(std::string_view glyph, size_t count) {
  std::string text;
  for (; count > 0; --count) text += glyph;
  return text;
}

size_t steps_of(double share, size_t steps) {
  return static_cast<size_t>(std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(steps)));
}

}  // namespace

struct Display::Glyphs {
  std::array<std::string_view, kEighths + 1> widths;
  std::array<std::string_view, kEighths + 1> heights;
  std::string_view good, skipped, bad, done, running;

  static const Glyphs& for_locale() {
    static constexpr Glyphs kUnicode{{" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"},
                                     {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
                                     "●",
                                     "○",
                                     "×",
                                     "✓",
                                     "▸"};
    static constexpr Glyphs kAscii{{" ", " ", " ", " ", "#", "#", "#", "#", "#"},
                                   {" ", "_", ".", ":", "-", "+", "*", "=", "#"},
                                   "o",
                                   ".",
                                   "x",
                                   "*",
                                   ">"};
    return locale_is_utf8() ? kUnicode : kAscii;
  }
};

Display::Display(Duration expected_length)
    : expected_length_(expected_length),
      glyphs_(Glyphs::for_locale()),
      in_colour_(environment("NO_COLOR").empty()) {}

std::string Display::paint(std::string_view colour, std::string_view text) const {
  return in_colour_ ? fmt::format("\x1b[{}m{}\x1b[m", colour, text) : std::string(text);
}

std::string Display::history_line() const {
  const double highest = std::max(*std::max_element(history_.begin(), history_.end()), 1.0);
  std::string line;
  for (const double rate : history_) line += glyphs_.heights[steps_of(rate / highest, kEighths)];
  return "    " + paint(kCyan, line);
}

std::string Display::plane_line(size_t number, const PlaneView& plane) const {
  const size_t eighths = steps_of(plane.bits_per_second / kLinkRate, kBarWidth * kEighths);
  std::string bar;
  for (size_t cell = 0; cell < kBarWidth; ++cell)
    bar += glyphs_.widths[std::min(eighths - std::min(eighths, cell * kEighths), kEighths)];

  // Shares of the plane's EVs, rounded so that a single one in trouble shows.
  const PathStatistics& paths = plane.paths;
  const size_t all = std::max(paths.good + paths.skipped + paths.assumed_bad, 1U);
  const auto cells = [all](uint32_t count) { return (count * kPathsWidth + all - 1) / all; };
  const size_t bad = cells(paths.assumed_bad);
  const size_t skipped = std::min(cells(paths.skipped), kPathsWidth - bad);
  const size_t good = std::min(cells(paths.good), kPathsWidth - bad - skipped);

  std::string news = plane.trimmed > 0 ? paint(kYellow, fmt::format("{} trimmed", plane.trimmed)) : "";
  if (!plane.faults.empty())
    news =
        paint(kRed, fmt::format("{} {}", to_string(plane.faults[0].where), to_string(plane.faults[0].kind)));
  return fmt::format("p{}  {} {:3.0f} Mb/s  {}{}{}{}  {}", number, paint(kCyan, bar),
                     plane.bits_per_second / 1e6, paint(kGreen, repeat(glyphs_.good, good)),
                     paint(kYellow, repeat(glyphs_.skipped, skipped)), paint(kRed, repeat(glyphs_.bad, bad)),
                     repeat(" ", kPathsWidth - good - skipped - bad), news);
}

std::string Display::event_line(size_t number, const View& view) const {
  const std::string title = fmt::format("{:<19}", kEvents[number].title);
  if (number > view.finished.size()) return paint(kFaint, "    " + title);
  if (number == view.finished.size())
    return fmt::format(" {}  {} {}", paint(kYellow, glyphs_.running), paint(kBold, title),
                       kEvents[number].detail);
  const Measurement& measured = view.finished[number];
  return fmt::format(" {}  {} {:>9}, longest pause {}, {} resent", paint(kGreen, glyphs_.done), title,
                     format_rate(measured.bits_per_second), format_duration(measured.longest_pause),
                     measured.retransmitted);
}

std::vector<std::string> Display::draw(const View& view) {
  const size_t column = std::min<size_t>(view.elapsed * kHistoryWidth / expected_length_, kHistoryWidth - 1);
  history_.resize(column + 1, view.bits_per_second);
  history_.back() = std::min(history_.back(), view.bits_per_second);

  std::vector<std::string> lines{
      paint(kBold, fmt::format("{:4.1f} s  the stream: {}, {} delivered", to_seconds(view.elapsed),
                               format_rate(view.bits_per_second), format_size(view.bytes))),
      history_line(), "",
      fmt::format("    {:<27}EVs: {} good {} skipped {} assumed bad",
                  fmt::format("arriving at nic{}", kReceiver), paint(kGreen, glyphs_.good),
                  paint(kYellow, glyphs_.skipped), paint(kRed, glyphs_.bad))};
  for (size_t number = 0; number < kPlanes; ++number)
    lines.push_back(plane_line(number, view.planes[number]));
  lines.emplace_back();
  for (size_t number = 0; number < kEvents.size(); ++number) lines.push_back(event_line(number, view));
  return lines;
}

std::string Display::log(const View& view) {
  std::string text;
  for (; announced_ <= std::min(view.finished.size(), kEvents.size() - 1); ++announced_)
    text += fmt::format("{}: {}\n", kEvents[announced_].title, kEvents[announced_].detail);
  if (view.elapsed < next_line_) return text;
  next_line_ = view.elapsed - view.elapsed % kLineInterval + kLineInterval;
  std::string line = fmt::format("{:6.1f} s {:>10}  Mb/s by plane:", to_seconds(view.elapsed),
                                 format_rate(view.bits_per_second));
  uint32_t bad = 0;
  for (const PlaneView& plane : view.planes) {
    line += fmt::format(" {:3.0f}", plane.bits_per_second / 1e6);
    bad += plane.paths.assumed_bad;
  }
  return text + fmt::format("{}  {} EVs bad\n", line, bad);
}

}  // namespace mrc::demo

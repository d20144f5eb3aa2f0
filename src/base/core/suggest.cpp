#include "base/core/suggest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace mrc {
namespace {

constexpr size_t kLongestShown = 60;
constexpr size_t kMostListed = 50;

char folded(char letter) {
  if (letter == '-' || letter == ' ') return '_';
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// Insertions, deletions, replacements and swaps of neighbours. Case does not count.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  const auto same = [&](size_t i, size_t j) { return folded(a[i - 1]) == folded(b[j - 1]); };
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

std::string_view likeliest(std::string_view word, std::span<const std::string_view> known) {
  std::string_view best;
  size_t least = word.size() / 3 + 1;
  for (const std::string_view candidate : known) {
    const size_t distance = edit_distance(word, candidate);
    if (distance >= least) continue;
    best = candidate;
    least = distance;
  }
  if (!best.empty() || word.size() < 3) return best;
  const auto longer = std::find_if(known.begin(), known.end(), [&](std::string_view candidate) {
    return candidate.starts_with(word) || candidate.ends_with(word);
  });
  return longer == known.end() ? best : *longer;
}

}  // namespace

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  if (const auto best = likeliest(word.substr(0, kLongestShown), known); !best.empty())
    return fmt::format("did you mean '{}'?", best);
  if (known.size() > kMostListed) return fmt::format("expected one such as '{}'", known.front());
  std::string text = "expected ";
  for (size_t index = 0; index < known.size(); ++index) {
    if (index > 0) text += index + 1 == known.size() ? " or " : ", ";
    text += known[index];
  }
  return text;
}

std::string in_quotes(std::string_view text) {
  std::string shown = "'";
  for (const char letter : text.substr(0, kLongestShown)) {
    const auto byte = static_cast<unsigned char>(letter);
    shown += byte >= ' ' && byte <= '~' ? std::string(1, letter) : fmt::format("\\x{:02x}", byte);
  }
  return shown + (text.size() > kLongestShown ? "...'" : "'");
}

}  // namespace mrc

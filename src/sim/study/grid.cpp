#include "sim/study/grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/core/suggest.hpp"
#include "base/text/words.hpp"
#include "softmrc/error.hpp"

namespace mrc::study {
namespace {

std::string_view stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

size_t first_value_size(std::string_view text) {
  int depth = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == ',' && depth <= 0) {
      return at;
    }
  }
  if (quote != 0 || depth > 0)
    throw BadInput(fmt::format("{} has a quote or a bracket that is never closed", in_quotes(text)));
  return text.size();
}

uint64_t parse_seed(std::string_view text, std::string_view range) {
  int64_t seed = -1;
  text = stripped(text);
  if (std::from_chars(text.begin(), text.end(), seed).ptr != text.end() || seed < 0)
    throw BadInput(
        fmt::format("{} is not a seed or a range; write seeds as in 1-5 or 1,4,9", in_quotes(range)));
  return seed;
}

}  // namespace

std::vector<std::string> parse_values(std::string_view text) {
  std::vector<std::string> values;
  std::set<std::string_view> seen;
  for (size_t at = 0; at <= text.size();) {
    const size_t size = first_value_size(text.substr(at));
    const std::string_view value = stripped(text.substr(at, size));
    if (value.empty()) throw BadInput("a value is empty; write them with single commas between, as in 1,2,4");
    if (!seen.insert(value).second)
      throw BadInput(fmt::format("{} is given twice; keep one", in_quotes(value)));
    values.emplace_back(value);
    at += size + 1;
  }
  return values;
}

Axis parse_axis(std::string_view text) {
  const size_t equals = text.find('=');
  const std::string_view key = stripped(text.substr(0, equals));
  if (equals == std::string_view::npos || key.empty())
    throw BadInput(fmt::format("{} is not KEY=A,B,C; write, say, fabric.nics=64,128", in_quotes(text)));
  if (key == "seed") throw BadInput("seeds have an option of their own, as in --seeds 1-5");
  return {std::string{key}, parse_values(text.substr(equals + 1))};
}

std::vector<uint64_t> parse_seeds(std::string_view text) {
  std::set<uint64_t> seeds;
  for (const std::string_view range : parse_values(text)) {
    const size_t dash = range.find('-');
    const uint64_t first = parse_seed(range.substr(0, dash), range);
    const uint64_t last = dash == std::string_view::npos ? first : parse_seed(range.substr(dash + 1), range);
    if (last < first)
      throw BadInput(fmt::format("{} runs backwards; write {}-{}", in_quotes(range), last, first));
    if (seeds.size() + (last - first) >= kMaxRuns)
      throw BadInput(fmt::format("a sweep can have {} runs; use fewer seeds", format_count(kMaxRuns)));
    for (uint64_t seed = first; seed <= last; ++seed) seeds.insert(seed);
  }
  return {seeds.begin(), seeds.end()};
}

size_t count_combinations(std::span<const Axis> axes) {
  size_t count = 1;
  for (const Axis& axis : axes) count = std::min(count * axis.values.size(), kMaxRuns + 1);
  return count;
}

std::vector<std::string> values_at(std::span<const Axis> axes, size_t combination) {
  std::vector<std::string> values(axes.size());
  for (size_t index = axes.size(); index-- > 0; combination /= axes[index].values.size())
    values[index] = axes[index].values[combination % axes[index].values.size()];
  return values;
}

std::vector<std::string> overrides_at(std::span<const Axis> axes, size_t combination) {
  std::vector<std::string> overrides = values_at(axes, combination);
  for (size_t index = 0; index < axes.size(); ++index) overrides[index].insert(0, axes[index].key + '=');
  return overrides;
}

std::string label_at(std::span<const Axis> axes, size_t combination) {
  const std::vector<std::string> values = values_at(axes, combination);
  std::string label;
  for (size_t index = 0; index < axes.size(); ++index)
    label += fmt::format("{}{}={}", index > 0 ? ", " : "", printable_name(axes[index].key),
                         printable_name(values[index]));
  return label;
}

}  // namespace mrc::study

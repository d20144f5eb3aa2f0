#include "tools/cli/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/core/units.hpp"
#include "softmrc/error.hpp"

namespace mrc::cli {

Options::Declaration& Options::add(std::string name, std::string value, std::string help, Parser parse) {
  declarations_.push_back({std::move(name), std::move(value), std::move(help), std::move(parse), section_});
  return declarations_.back();
}

void Options::positional(std::string name, std::string help, std::string& target) {
  text(std::move(name), "", std::move(help), target).required = true;
}

void Options::flag(std::string name, std::string help, bool& target, bool value_if_given) {
  add(std::move(name), "", std::move(help),
      [&target, value_if_given](const std::string&) { target = value_if_given; });
}

Options::Declaration& Options::text(std::string name, std::string value, std::string help,
                                    std::string& target) {
  return add(std::move(name), std::move(value), std::move(help),
             [&target](const std::string& text) { target = text; });
}

Options::Declaration& Options::path(std::string name, std::string value, std::string help,
                                    std::string& target) {
  return add(std::move(name), std::move(value), std::move(help), [&target](const std::string& text) {
    if (text.empty()) throw BadInput("the name is empty");
    target = text;
  });
}

void Options::list(std::string name, std::string value, std::string help, std::vector<std::string>& target) {
  add(std::move(name), std::move(value), std::move(help),
      [&target](const std::string& text) { target = split(text, ','); });
}

void Options::size(std::string name, std::string help, uint64_t& target) {
  add(std::move(name), "SIZE", std::move(help),
      [&target](const std::string& text) { target = parse_size(text); });
}

void Options::duration(std::string name, std::string help, Duration& target) {
  add(std::move(name), "TIME", std::move(help),
      [&target](const std::string& text) { target = parse_duration(text); });
}

std::vector<std::string> Options::split(const std::string& text, char separator) {
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    const size_t first = text.find_first_not_of(' ', start);
    if (first >= end) throw BadInput(fmt::format("'{}' has an empty entry", text));
    items.push_back(text.substr(first, text.find_last_not_of(' ', end - 1) + 1 - first));
    start = end + 1;
  }
  return items;
}

uint64_t Options::parse_number(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc{} || end != last || value < least || value > most) {
    throw BadInput(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return value;
}

}  // namespace mrc::cli

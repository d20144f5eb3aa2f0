#include "tools/cli/options.hpp"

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
      [&target](const std::string& text) { target = split_list(text, ','); });
}

void Options::size(std::string name, std::string help, uint64_t& target) {
  add(std::move(name), "SIZE", std::move(help),
      [&target](const std::string& text) { target = parse_size(text); });
}

void Options::duration(std::string name, std::string help, Duration& target) {
  add(std::move(name), "TIME", std::move(help),
      [&target](const std::string& text) { target = parse_duration(text); });
}

}  // namespace mrc::cli

#include "base/text/setting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "base/text/setting_place.hpp"
#include "base/text/text_file.hpp"
#include "base/text/toml_limits.hpp"

namespace mrc {
namespace {

bool is_control(char letter) { return (letter >= 0 && letter < ' ') || letter == '\x7f'; }

std::string_view line_of(std::string_view text, size_t number) {
  for (; number > 1; --number) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text.substr(0, text.find('\n'));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

// The commonest slips are to leave the quotes off a quantity or a name, and to get curly ones from an editor.
std::string syntax_advice(std::string_view cause, std::string_view line) {
  if (cause.find("utf-8") != std::string_view::npos) return "; save the file as UTF-8";
  if (trimmed(line).find('\r') != std::string_view::npos) return "; save the file with LF or CRLF line ends";
  line = line.substr(0, line.find('#'));
  if (cause.find("escape") != std::string_view::npos || cause.find("hex digit") != std::string_view::npos)
    return "; write / in a path, and not \\";
  if (line.find("\u00a0") != std::string_view::npos) return "; replace the no-break space with a plain one";
  for (const std::string_view curly : {"“", "”", "‘", "’"})
    if (line.find(curly) != std::string_view::npos) return "; use straight quotes";
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) return {};
  const std::string_view value = trimmed(line.substr(equals + 1));
  const bool is_bare = value.find_first_of("\"'[{") == std::string_view::npos &&
                       value.find_first_not_of("0123456789+-._, ") != std::string_view::npos;
  if (!is_bare || value == "true" || value == "false") return {};
  const std::string shown = in_quotes(value);
  return fmt::format("; text and quantities need quotes, as in \"{}\"", shown.substr(1, shown.size() - 2));
}

std::string described(const toml::node& node) {
  if (const auto* text = node.as_string()) return "the text " + in_quotes(text->get());
  if (const auto* whole = node.as_integer()) return fmt::format("{}", whole->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{:#}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (node.is_table()) return "a table";
  return node.is_array() ? "a list" : "a date or time";
}

}  // namespace

Setting Setting::Place::child(toml::node& inner, std::string_view key) const {
  const std::string dot = name.empty() || key.empty() ? "" : ".";
  return Setting{std::make_shared<const Place>(Place{document, &inner, name + dot + std::string{key}})};
}

void Setting::Place::fail_at(const toml::source_region& source, std::string_view cause) const {
  std::string at = source.path ? *source.path : document->file_name;
  if (!source.path && source.begin.line > 0) at += fmt::format(":{}", source.begin.line);
  throw BadInput(fmt::format("{}: {}{}{}", at, name, name.empty() ? "" : ": ", cause));
}

void Setting::Place::fail(std::string_view cause) const {
  if (name.empty()) fail_at({}, cause);
  // What is wrong with a table may not be in the file at all.
  std::string changes;
  if (node->is_table() && !node->source().path) {
    for (const auto& [key, value] : *node->as_table())
      if (const auto& origin = value.source().path) changes += (changes.empty() ? " (with " : " ") + *origin;
  }
  fail_at(node->source(), fmt::format("{}{}{}", cause, changes, changes.empty() ? "" : ")"));
}

void Setting::Place::expected(std::string_view what) const {
  fail(fmt::format("expected {}, but found {}", what, described(*node)));
}

toml::table& Setting::Place::table() const {
  if (node->is_array_of_tables()) fail(fmt::format("there can be only one; write [{}]", name));
  if (!node->is_table()) expected("a table");
  return *node->as_table();
}

// A bare number goes to the unit's parser too, which knows whether it needs one and which to suggest.
std::string Setting::Place::quantity() const {
  if (node->is_number()) return described(*node);
  if (!node->is_string()) expected("a quantity in quotes");
  const std::string_view text = trimmed(node->as_string()->get());
  if (std::any_of(text.begin(), text.end(), is_control)) expected("a quantity");
  return std::string{text};
}

Setting Setting::read_file(const std::string& path) { return parse(read_text_file(path), path); }

Setting Setting::parse(std::string_view text, const std::string& file_name) {
  check_toml_limits(text, file_name);
  try {
    const auto document = std::make_shared<Place::Document>(Place::Document{file_name, toml::parse(text)});
    return Setting{std::make_shared<const Place>(Place{document, &document->top, {}})};
  } catch (const toml::parse_error& error) {
    const size_t line = error.source().begin.line;
    std::string cause{error.description()};
    std::replace_if(cause.begin(), cause.end(), is_control, '?');
    const std::string advice = syntax_advice(cause, line_of(text, line));
    throw BadInput(fmt::format("{}:{}: {}{}", file_name, line, cause, advice));
  } catch (const std::bad_alloc&) {
    refuse_for_memory(file_name);
  }
}

bool Setting::is_table() const { return place_->node->is_table(); }

void Setting::allow_only(std::span<const std::string_view> keys) const {
  for (const auto& [key, value] : place_->table()) {
    if (std::find(keys.begin(), keys.end(), key.str()) != keys.end()) continue;
    place_->fail_at(value.source().path ? value.source() : key.source(),
                    fmt::format("unknown key {}; {}", in_quotes(key.str()), suggest(key.str(), keys)));
  }
}

std::optional<Setting> Setting::find(std::string_view key) const {
  toml::node* node = place_->table().get(key);
  if (node == nullptr) return std::nullopt;
  return place_->child(*node, key);
}

Setting Setting::get(std::string_view key) const {
  if (auto setting = find(key)) return *setting;
  fail(fmt::format("'{}' is missing", key));
}

std::vector<Setting> Setting::all(std::string_view key) const {
  const auto setting = find(key);
  if (!setting) return {};
  toml::array* list = setting->place_->node->as_array();
  if (list == nullptr) return {*setting};
  std::vector<Setting> elements;
  for (toml::node& element : *list) elements.push_back(setting->place_->child(element, ""));
  return elements;
}

bool Setting::is_text() const { return place_->node->is_string(); }

std::string Setting::text() const {
  if (!is_text()) place_->expected("text in quotes");
  return place_->node->as_string()->get();
}

std::string Setting::path() const {
  std::string name = text();
  if (name.empty() || name.find('\0') != std::string::npos) place_->expected("the name of a file");
  if (std::any_of(name.begin(), name.end(), is_control))  // as "runs\flows.cm" has
    fail(fmt::format("{} has a control character; write / in a path, and not \\", in_quotes(name)));
  if (name.size() >= PATH_MAX) fail(fmt::format("a path can have at most {} bytes", PATH_MAX - 1));
  if (name.starts_with('/') || place_->node->source().path) return name;
  const std::string& document = place_->document->file_name;
  return document.substr(0, document.rfind('/') + 1) + name;
}

bool Setting::boolean() const {
  if (!place_->node->is_boolean()) place_->expected("true or false");
  return place_->node->as_boolean()->get();
}

double Setting::number() const {
  const auto value = place_->node->is_number() ? place_->node->value<double>() : std::nullopt;
  if (!value || !std::isfinite(*value)) place_->expected("a number");
  return *value;
}

int64_t Setting::whole_number(int64_t min, int64_t max) const {
  if (max < min) max = INT64_MAX;  // an unsigned limit beyond TOML's integers
  if (!place_->node->is_integer())
    place_->expected(is_text() ? "a whole number without quotes" : "a whole number");
  const int64_t value = place_->node->as_integer()->get();
  if (value < min || value > max) fail(fmt::format("{} is out of range; write {} to {}", value, min, max));
  return value;
}

size_t Setting::choice(std::span<const std::string_view> words) const {
  const std::string word = text();
  const auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end()) fail(fmt::format("unknown value {}; {}", in_quotes(word), suggest(word, words)));
  return found - words.begin();
}

uint64_t Setting::size() const {
  return blame([text = place_->quantity()] { return parse_size(text); });
}

Duration Setting::duration() const {
  return blame([text = place_->quantity()] { return parse_duration(text); });
}

double Setting::rate() const {
  return blame([text = place_->quantity()] { return parse_rate(text); });
}

double Setting::share() const {
  return blame([text = place_->quantity()] { return parse_share(text); });
}

void Setting::fail(std::string_view cause) const { place_->fail(cause); }

}  // namespace mrc

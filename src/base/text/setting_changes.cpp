// Changing a document, and writing it out again.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <tuple>

#include "base/text/setting_place.hpp"
#include "base/text/toml_limits.hpp"

namespace mrc {
namespace {

std::string toml_string(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') out += '\\';
    const auto code = static_cast<unsigned char>(letter);
    out += code < ' ' || code == 0x7f ? fmt::format("\\u{:04x}", code) : std::string{letter};
  }
  return out + '"';
}

std::string toml_key(std::string_view key) {
  const auto is_bare = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  return !key.empty() && std::all_of(key.begin(), key.end(), is_bare) ? std::string{key} : toml_string(key);
}

// A table that holds only `value`, under the key "v". Parsing is the one way to give a node a source.
std::optional<toml::table> holder_of(std::string_view value, const std::string& origin) {
  const std::string text = fmt::format("v = {}", value);
  check_toml_limits(text, origin);
  try {
    toml::table holder = toml::parse(text, std::string_view{origin});
    if (holder.size() == 1) return holder;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

bool is_toml_value(std::string_view value, const std::string& origin) {
  const auto holder = holder_of(value, origin);
  if (!holder) return false;
  const toml::node& node = *holder->get("v");
  if (node.is_number() || node.is_boolean()) return value.find_first_of("#n") == std::string_view::npos;
  return node.is_string() || node.is_array() || node.is_table();
}

// Adds the quotes that a shell user leaves out, in a list too.
std::string with_quotes(std::string_view value, const std::string& origin) {
  if (is_toml_value(value, origin)) return std::string{value};
  if (!value.starts_with('[') || !value.ends_with(']') || value.find('[', 1) != std::string_view::npos)
    return toml_string(value);
  std::string list = "[";
  for (value.remove_prefix(1); !value.empty();) {
    std::string_view element = value.substr(0, std::min(value.find(','), value.size() - 1));
    value.remove_prefix(element.size() + 1);
    while (element.starts_with(' ')) element.remove_prefix(1);
    while (element.ends_with(' ')) element.remove_suffix(1);
    list += with_quotes(element, origin) + ",";
  }
  return list + "]";
}

toml::node& put_value(toml::table& table, std::string_view key, std::string_view value,
                      const std::string& origin) {
  auto holder = holder_of(value, origin);
  if (!holder) throw BadInput(fmt::format("{}: the value is not UTF-8 text", origin));
  return table.insert_or_assign(key, std::move(*holder->get("v"))).first->second;
}

// As they were in the file, and then those that were added.
std::vector<std::pair<std::string_view, const toml::node*>> entries_in_order(const toml::table& table) {
  std::vector<std::tuple<uint32_t, std::string_view, const toml::node*>> ranked;
  for (const auto& [key, node] : table) {
    const uint32_t line = key.source().begin.line;
    ranked.emplace_back(line == 0 ? UINT32_MAX : line, key.str(), &node);
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<std::pair<std::string_view, const toml::node*>> entries;
  entries.reserve(ranked.size());
  for (const auto& [line, key, node] : ranked) entries.emplace_back(key, node);
  return entries;
}

std::string toml_value(const toml::node& node) {
  if (const auto* text = node.as_string()) return toml_string(text->get());
  if (const auto* whole = node.as_integer()) return fmt::format("{}", whole->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (const auto* number = node.as_floating_point()) {
    const std::string digits = fmt::format("{}", number->get());
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  std::string inner;
  const auto add = [&](const std::string& part) { inner += (inner.empty() ? "" : ", ") + part; };
  if (const auto* list = node.as_array()) {
    for (const toml::node& element : *list) add(toml_value(element));
    return "[" + inner + "]";
  }
  if (!node.is_table()) throw BadInput("no setting takes a date or a time");
  for (const auto& [key, value] : entries_in_order(*node.as_table()))
    add(toml_key(key) + " = " + toml_value(*value));
  return "{" + inner + "}";
}

void write_toml_table(const toml::table& table, const std::string& prefix, std::string& out) {
  const auto entries = entries_in_order(table);
  for (const auto& [key, node] : entries) {
    if (!node->is_table() && !node->is_array_of_tables())
      out += fmt::format("{} = {}\n", toml_key(key), toml_value(*node));
  }
  for (const auto& [key, node] : entries) {
    const std::string name = prefix + toml_key(key);
    if (node->is_table()) {
      out += fmt::format("\n[{}]\n", name);
      write_toml_table(*node->as_table(), name + ".", out);
    } else if (node->is_array_of_tables()) {
      for (const toml::node& element : *node->as_array()) {
        out += fmt::format("\n[[{}]]\n", name);
        write_toml_table(*element.as_table(), name + ".", out);
      }
    }
  }
}

}  // namespace

void Setting::set(std::string_view key, std::string_view value, const std::string& origin) {
  put_value(place_->table(), key, with_quotes(value, origin), origin);
}

void Setting::set_text(std::string_view key, std::string_view text, const std::string& origin) {
  put_value(place_->table(), key, toml_string(text), origin);
}

bool Setting::remove(std::string_view key) { return place_->table().erase(key) > 0; }

Setting Setting::find_or_add_table(std::string_view key, const std::string& origin) {
  if (auto found = find(key)) return *found;
  return place_->child(put_value(place_->table(), key, "{}", origin), key);
}

Setting Setting::append_table(std::string_view key, const std::string& origin) {
  toml::table& table = place_->table();
  toml::node* present = table.get(key);
  if (present == nullptr || !present->is_array()) {
    toml::array list;
    if (present != nullptr) list.push_back(std::move(*present));
    present = &table.insert_or_assign(key, std::move(list)).first->second;
  }
  toml::table scratch;
  present->as_array()->push_back(std::move(put_value(scratch, key, "{}", origin)));
  return place_->child(present->as_array()->back(), key);
}

std::string Setting::to_toml() const {
  std::string out;
  write_toml_table(place_->document->top, {}, out);
  return out;
}

}  // namespace mrc

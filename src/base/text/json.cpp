#include "base/text/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/core/suggest.hpp"
#include "base/text/words.hpp"
#include "softmrc/error.hpp"

namespace mrc {

using Tree = nlohmann::ordered_json;

namespace {

// The library's own reader searches and copies an ordered object as it grows, which takes quadratic time.
class TreeReader final : public nlohmann::json_sax<Tree> {
 public:
  Tree take() { return std::move(values_.back()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return open(); }
  bool start_object(size_t /*size*/) override { return open(); }

  bool key(std::string& name) override {
    keys_.push_back(name);
    return true;
  }

  bool end_array() override {
    const auto first = values_.end() - close();
    Tree::array_t items(std::make_move_iterator(first), std::make_move_iterator(values_.end()));
    values_.erase(first, values_.end());
    return add(std::move(items));
  }

  bool end_object() override {
    const ptrdiff_t count = close();
    sorted_.assign(keys_.end() - count, keys_.end());
    std::sort(sorted_.begin(), sorted_.end());
    if (const auto twice = std::adjacent_find(sorted_.begin(), sorted_.end()); twice != sorted_.end())
      throw BadInput("an object has the key " + in_quotes(*twice) + " twice");
    Tree::object_t members;
    members.reserve(count);
    for (ptrdiff_t at = -count; at < 0; ++at)
      members.emplace_back(std::move(keys_.end()[at]), std::move(values_.end()[at]));
    keys_.erase(keys_.end() - count, keys_.end());
    values_.erase(values_.end() - count, values_.end());
    return add(std::move(members));
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Tree::exception& error) override {
    const std::string_view message = error.what();  // "[code] cause; last read: 'any bytes'"
    const size_t start = message.find("] ") + 2;
    throw BadInput(std::string(message.substr(start, message.find("; last read") - start)));
  }

 private:
  bool add(Tree value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    constexpr size_t kDeepest = 64;  // copying a value is recursive
    if (starts_.size() == kDeepest)
      throw BadInput("its values are nested too deeply; the limit is 64 levels");
    starts_.push_back(std::ssize(values_));
    return true;
  }

  // How many values the innermost array or object has.
  ptrdiff_t close() {
    const ptrdiff_t count = std::ssize(values_) - starts_.back();
    starts_.pop_back();
    return count;
  }

  // Of the arrays and objects that are open.
  std::vector<Tree> values_;
  std::vector<std::string> keys_;
  std::vector<ptrdiff_t> starts_;
  std::vector<std::string_view> sorted_;
};

}  // namespace

// A tree of its own, or a part of another value's, which it keeps alive.
struct Json::Value {
  Tree own;
  std::shared_ptr<const Tree> part;

  const Tree& tree() const { return part ? *part : own; }
};

Json::Json(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}
Json::Json() : Json(Value{Tree()}) {}
Json::Json(bool value) : Json(Value{Tree(value)}) {}
Json::Json(int64_t value) : Json(Value{Tree(value)}) {}
Json::Json(uint64_t value) : Json(Value{Tree(value)}) {}
Json::Json(double value) : Json(Value{Tree(value)}) {}
Json::Json(std::string_view value) : Json(Value{Tree(value)}) {}

Json::Json(const std::vector<Json>& items) {
  Tree array = Tree::array();
  for (const Json& item : items) array.push_back(item.value_->tree());
  *this = Json(Value{std::move(array)});
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  return object_of({members.begin(), members.size()});
}

Json Json::object_of(std::span<const std::pair<std::string_view, Json>> members) {
  Tree object = Tree::object();
  for (const auto& [key, member] : members) object[std::string(key)] = member.value_->tree();
  return Json(Value{std::move(object)});
}

Json Json::with(const Json& other) const {
  Tree object = value_->tree();
  object.update(other.value_->tree());
  return Json(Value{std::move(object)});
}

std::string Json::text() const { return value_->tree().dump(-1, ' ', false, Tree::error_handler_t::replace); }

Json Json::parse(std::string_view text) {
  // A value takes ten times its text in memory. All but the first of an array or object follow a comma.
  constexpr ptrdiff_t kMostValues = 16'000'000;
  if (std::count(text.begin(), text.end(), ',') >= kMostValues)
    throw BadInput("it has more than the limit of " + format_count(kMostValues) + " values");
  TreeReader reader;
  Tree::sax_parse(text, &reader);
  return Json(Value{reader.take()});
}

Json Json::operator[](std::string_view key) const {
  const auto member = value_->tree().find(key);
  return member == value_->tree().end() ? Json() : Json(Value{.part = {value_, &*member}});
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!value_->tree().is_array()) return items;
  for (const Tree& item : value_->tree()) items.push_back(Json(Value{.part = {value_, &item}}));
  return items;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> members;
  if (!value_->tree().is_object()) return members;
  for (const auto& member : value_->tree().items())
    members.emplace_back(member.key(), Json(Value{.part = {value_, &member.value()}}));
  return members;
}

std::optional<bool> Json::as_boolean() const {
  return value_->tree().is_boolean() ? std::optional{value_->tree().get<bool>()} : std::nullopt;
}

std::optional<double> Json::as_number() const {
  return value_->tree().is_number() ? std::optional{value_->tree().get<double>()} : std::nullopt;
}

std::optional<std::string> Json::as_string() const {
  return value_->tree().is_string() ? std::optional{value_->tree().get<std::string>()} : std::nullopt;
}

bool Json::is_null() const { return value_->tree().is_null(); }

}  // namespace mrc

#include "cli/json.hpp"

#include <nlohmann/json.hpp>

namespace mrc::cli {

using Tree = nlohmann::ordered_json;

struct Json::Value {
  Tree tree;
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
  for (const Json& item : items) array.push_back(item.value_->tree);
  *this = Json(Value{std::move(array)});
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  return object_of({members.begin(), members.size()});
}

Json Json::object_of(std::span<const std::pair<std::string_view, Json>> members) {
  Tree object = Tree::object();
  for (const auto& [key, member] : members) object[std::string(key)] = member.value_->tree;
  return Json(Value{std::move(object)});
}

Json Json::with(const Json& other) const {
  Tree object = value_->tree;
  object.update(other.value_->tree);
  return Json(Value{std::move(object)});
}

std::string Json::text() const { return value_->tree.dump(-1, ' ', false, Tree::error_handler_t::replace); }

}  // namespace mrc::cli

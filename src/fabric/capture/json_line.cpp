#include "fabric/capture/json_line.hpp"

#include "base/text/json.hpp"
#include "fabric/capture/fields.hpp"

namespace mrc::capture {
namespace {

Json to_json(std::monostate /*unknown*/) { return {}; }
Json to_json(Hex number) { return number.value; }

template <class Plain>
Json to_json(const Plain& value) {
  return value;
}

template <class Item>
Json to_json(const std::vector<Item>& items) {
  return std::vector<Json>(items.begin(), items.end());
}

}  // namespace

std::string json_line(const Record& record, const Sighting& sighting) {
  std::vector<std::pair<std::string_view, Json>> members;
  for (const Section& section : sections_of(record, sighting)) {
    for (const Field& field : section.fields)
      members.emplace_back(field.name,
                           std::visit([](const auto& value) { return to_json(value); }, field.value));
  }
  return Json::object_of(members).text() + '\n';
}

}  // namespace mrc::capture

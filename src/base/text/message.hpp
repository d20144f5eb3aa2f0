#pragma once

// Messages between processes are JSON objects. One list of fields, beside the type, serves both directions:
//
//   static void fields(auto& visit, Plane& plane) {
//     MRC_FIELDS(visit, plane.address, plane.port);  // named after the members
//     visit("rtt_ns", plane.round_trip);
//   }
//
// A field is a number, an enumerator, a Duration, text, a list of fields or another message.

#include <algorithm>
#include <ranges>
#include <type_traits>

#include "base/core/number.hpp"
#include "base/core/time.hpp"
#include "base/text/json.hpp"
#include "softmrc/error.hpp"

#define MRC_FIELDS(visit, ...) ::mrc::visit_members(visit, #__VA_ARGS__, __VA_ARGS__)

namespace mrc {

// `names` is the members' source text: "plane.address, plane.port".
void visit_members(auto& visit, std::string_view names, auto&... members) {
  const auto next_name = [&names] {
    const std::string_view path = names.substr(0, names.find(','));
    names.remove_prefix(std::min(names.size(), path.size() + 1));
    return path.substr(path.rfind('.') + 1);
  };
  (visit(next_name(), members), ...);
}

class MessageWriter {
 public:
  static constexpr bool kReads = false;

  void operator()(std::string_view name, const auto& value) { members_.emplace_back(name, write(value)); }

  template <class T>
  static Json write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return static_cast<std::underlying_type_t<T>>(value);
    } else if constexpr (std::is_same_v<T, Duration>) {
      return value.count();
    } else if constexpr (std::is_convertible_v<T, Json>) {
      return value;
    } else if constexpr (std::ranges::range<T>) {
      std::vector<Json> items;
      items.reserve(value.size());
      for (const auto& item : value) items.push_back(write<typename T::value_type>(item));
      return items;
    } else {
      MessageWriter writer;
      T copy = value;  // the list of fields also serves for reading
      fields(writer, copy);
      return Json::object_of(writer.members_);
    }
  }

 private:
  std::vector<std::pair<std::string_view, Json>> members_;
};

// What a reader does about a field that is not there. It always passes over those that it does not know.
enum class Absent : uint8_t { refuse, keep_default };

class MessageReader {
 public:
  static constexpr bool kReads = true;

  template <class T>
  void operator()(std::string_view name, T& value) const {
    const Json member = object_[name];
    require(!member.is_null() || absent_ == Absent::keep_default);
    if (!member.is_null()) value = read<T>(member, absent_, std::move(value));
  }

  // Throws BadInput, also for a number that does not fit.
  template <class T>
  static T read(const Json& json, Absent absent = Absent::refuse, T value = {}) {
    if constexpr (std::is_same_v<T, Json>) {
      value = json;
    } else if constexpr (std::is_same_v<T, bool>) {
      value = present(json.as_boolean());
    } else if constexpr (std::is_same_v<T, double>) {
      value = present(json.as_number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = present(json.as_string());
    } else if constexpr (std::is_same_v<T, Duration>) {
      value = Duration{read<Duration::rep>(json)};
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(read<std::underlying_type_t<T>>(json));
    } else if constexpr (std::is_integral_v<T>) {
      value = present(to_number<T>(json.text()));  // a double would round it
    } else if constexpr (std::ranges::range<T>) {
      const std::vector<Json> items = json.items();
      if constexpr (requires { value.resize(0); }) value.resize(items.size());
      require(value.size() == items.size());
      for (size_t at = 0; at < items.size(); ++at)
        value[at] = read<typename T::value_type>(items[at], absent);
    } else {
      const MessageReader reader(json, absent);
      fields(reader, value);
    }
    return value;
  }

 private:
  MessageReader(Json object, Absent absent) : object_(std::move(object)), absent_(absent) {}

  static void require(bool holds) {
    if (!holds) throw BadInput("a message is malformed");
  }
  template <class T>
  static T present(std::optional<T> value) {
    require(value.has_value());
    return std::move(value).value_or(T{});
  }

  Json object_;
  Absent absent_;
};

// One line.
std::string encode_message(const auto& message) { return MessageWriter::write(message).text(); }

// Throws Error with the text `otherwise`.
template <class Message>
Message decode_message(std::string_view line, const std::string& otherwise) {
  try {
    return MessageReader::read<Message>(Json::parse(line));
  } catch (const BadInput&) {
    throw Error(otherwise);
  }
}

}  // namespace mrc

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/core/check.hpp"

namespace mrc {

// Values on their way to another process, as they lie in memory: both ends are the same program.
//
// put_or_take() packs into a new serializer and unpacks from one that has arrived, so one list of fields
// serves both ends. A type that holds pointers gives its list in a function serialize(Serializer&, T&).
class Serializer {
 public:
  Serializer() = default;
  explicit Serializer(std::vector<uint8_t> arrived) : bytes_(std::move(arrived)), packing_(false) {}

  template <class... T>
  static Serializer of(const T&... values) {
    Serializer serializer;
    (serializer.put(values), ...);
    return serializer;
  }

  bool is_packing() const { return packing_; }
  size_t packed_bytes() const { return at_; }
  bool has_more() const { return at_ < bytes_.size(); }

  template <class... T>
  void put_or_take(T&... values) {
    (visit(values), ...);
  }

  template <class T>
  Serializer& put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      pack(&value, sizeof(T));
    } else {
      visit(const_cast<T&>(value));  // packing changes nothing
    }
    return *this;
  }
  template <class T>
  T take() {
    T value{};
    visit(value);
    return value;
  }

  // Leaves it empty, to be packed again.
  std::vector<uint8_t> release() {
    bytes_.resize(std::exchange(at_, 0));
    return std::exchange(bytes_, {});
  }

 private:
  void pack(const void* data, size_t size) {
    if (bytes_.size() - at_ <= size) bytes_.resize(at_ + size + std::max<size_t>(at_ / 2, 64));
    std::memcpy(bytes_.data() + at_, data, size);
    at_ += size;
  }

  void visit_bytes(void* data, size_t size) {
    if (size == 0) return;
    if (packing_) return pack(data, size);
    MRC_CHECK(size <= bytes_.size() - at_);
    std::memcpy(data, bytes_.data() + at_, size);
    at_ += size;
  }

  template <class T>
  void visit(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      visit_bytes(&value, sizeof(T));
    } else if constexpr (requires { value.resize(0); }) {
      visit_list(value);
    } else if constexpr (requires { value.has_value(); }) {
      bool present = value.has_value();
      visit(present);
      if (!packing_) value = present ? T{typename T::value_type{}} : T{};
      if (present) visit(*value);
    } else {
      serialize(*this, value);
    }
  }

  template <class List>
  void visit_list(List& list) {
    size_t count = list.size();
    visit(count);
    if (!packing_) list.resize(count);
    if constexpr (std::is_trivially_copyable_v<typename List::value_type>) {
      visit_bytes(list.data(), count * sizeof(typename List::value_type));
    } else {
      for (auto& item : list) visit(item);
    }
  }

  std::vector<uint8_t> bytes_;
  size_t at_ = 0;
  bool packing_ = true;
};

}  // namespace mrc

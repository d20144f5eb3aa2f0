#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/core/prefetch.hpp"

namespace mrc {

// A queue with indexed access that holds no memory until used and then keeps its high-water mark.
// Past its first few items it grows by only a quarter, because a fabric has hundreds of thousands of them.
template <class T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  uint32_t size() const { return size_; }
  size_t heap_bytes() const { return capacity_ * sizeof(T); }

  T& operator[](uint32_t index) { return items_[position(index)]; }
  const T& operator[](uint32_t index) const { return items_[position(index)]; }
  T& front() { return items_[head_]; }
  const T& front() const { return items_[head_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& push_back(T item) { return extend() = std::move(item); }
  // Adds an item with a stale value, for the caller to overwrite.
  T& extend() {
    if (size_ == capacity_) [[unlikely]]
      grow();
    return items_[position(size_++)];
  }
  void prefetch(size_t most_bytes) const { mrc::prefetch(items_.get(), std::min(heap_bytes(), most_bytes)); }

  void pop_front() {
    head_ = --size_ != 0 ? position(1) : 0;  // so that a short queue keeps to the same cache lines
  }

  std::optional<T> take_front() {
    if (empty()) return std::nullopt;
    std::optional<T> item{std::move(front())};
    pop_front();
    return item;
  }

  void erase(uint32_t index) {
    for (; index > 0; --index) (*this)[index] = std::move((*this)[index - 1]);
    pop_front();
  }

  // Empties the ring and gives its memory back.
  void release() { *this = Ring{}; }

 private:
  using Items = T[];  // NOLINT(modernize-avoid-c-arrays): half the size of a vector

  static constexpr uint32_t kFirstStep = sizeof(T) <= 8 ? 12 : sizeof(T) <= 32 ? 4 : 2;

  uint32_t position(uint32_t index) const {
    const uint32_t at = head_ + index;
    return at < capacity_ ? at : at - capacity_;
  }

  [[gnu::noinline]] void grow() {
    const uint32_t capacity = capacity_ + std::max(capacity_ / 4, std::clamp(capacity_, kFirstStep, 12U));
    auto items = std::make_unique<Items>(capacity);
    for (uint32_t index = 0; index < size_; ++index) items[index] = std::move((*this)[index]);
    items_ = std::move(items);
    capacity_ = capacity;
    head_ = 0;
  }

  std::unique_ptr<Items> items_;
  uint32_t capacity_ = 0;
  uint32_t head_ = 0;
  uint32_t size_ = 0;
};

}  // namespace mrc

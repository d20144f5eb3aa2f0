#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

namespace mrc::sim {

// Slots that any thread may take and any other give back. Each thread reuses first what it freed last,
// which is still in its cache. A slot keeps its object between uses.
template <class T>
class Pool {
 public:
  // One thread's free slots.
  using Stock = std::vector<uint32_t>;

  Pool() { blocks_.reserve(kMaxBlocks); }  // so that readers never see it move

  T& operator[](uint32_t slot) const { return blocks_[slot / kBlock].get()[slot % kBlock]; }

  uint32_t take(Stock& stock) {
    if (stock.empty()) [[unlikely]]
      refill(stock);
    const uint32_t slot = stock.back();
    stock.pop_back();
    return slot;
  }

  void give(Stock& stock, uint32_t slot) {
    stock.push_back(slot);
    if (stock.size() >= kLargestStock) [[unlikely]]
      spill(stock);
  }

 private:
  static constexpr size_t kHugePage = 2 << 20;
  static constexpr uint32_t kBlock = std::bit_floor(kHugePage / sizeof(T));
  static constexpr uint32_t kBatch = kBlock / 32;
  static constexpr uint32_t kLargestStock = 8 * kBatch;
  static constexpr size_t kMaxBlocks = std::min<size_t>((size_t{1} << 32) / kBlock, 1 << 18);

  struct Release {
    void operator()(T* block) const {
      std::destroy_n(block, kBlock);
      std::free(block);
    }
  };

  [[gnu::noinline]] void refill(Stock& stock) {
    const std::lock_guard lock{mutex_};
    if (!spare_.empty()) {
      stock.assign(spare_.end() - kBatch, spare_.end());
      spare_.resize(spare_.size() - kBatch);
      return;
    }
    if (made_ % kBlock == 0) add_block();
    made_ += kBatch;
    for (uint32_t count = 1; count <= kBatch; ++count) stock.push_back(made_ - count);
  }

  [[gnu::noinline]] void spill(Stock& stock) {
    const auto coldest_end = stock.begin() + kLargestStock / 2;
    const std::lock_guard lock{mutex_};
    spare_.insert(spare_.end(), stock.begin(), coldest_end);
    stock.erase(stock.begin(), coldest_end);
  }

  void add_block() {
    void* memory = blocks_.size() < kMaxBlocks ? std::aligned_alloc(kHugePage, kHugePage) : nullptr;
    if (memory == nullptr) throw std::bad_alloc{};
    madvise(memory, kHugePage, MADV_HUGEPAGE);
    std::uninitialized_default_construct_n(static_cast<T*>(memory), kBlock);
    blocks_.emplace_back(static_cast<T*>(memory));
  }

  std::vector<std::unique_ptr<T, Release>> blocks_;
  alignas(64) std::mutex mutex_;
  std::vector<uint32_t> spare_;
  uint32_t made_ = 0;
};

}  // namespace mrc::sim

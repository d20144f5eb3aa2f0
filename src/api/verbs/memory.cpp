#include "api/verbs/memory.hpp"

#include <sys/mman.h>

#include "api/verbs/queue_pair.hpp"

namespace mrc::verbs {
namespace {

// The optional range, which holds relaxed ordering, may be ignored by any device.
constexpr unsigned kKnownAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                  IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                                  IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;

// Stands in for pinning: a bad address fails here, and not in the middle of a packet.
void touch_pages(void* start, size_t size, bool writable) {
  const auto page = static_cast<uintptr_t>(getpagesize());
  const uintptr_t offset = reinterpret_cast<uintptr_t>(start) % page;
  void* const first = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(start) - offset);
  const int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  const bool kernel_populates = madvise(first, 0, advice) == 0;  // since Linux 5.14
  if (madvise(first, offset + size, kernel_populates ? advice : MADV_NORMAL) == 0) return;
  throw Refusal(
      EFAULT, writable ? "the region is not writable host memory" : "the region is not readable host memory");
}

}  // namespace

Domain::Domain(Context& context) : adapter_(context.adapter()) {
  adapter_.start();
  const Adapter::Lock lock(adapter_);
  handle_.visible = {.context = context.handle(), .handle = adapter_.new_domain()};
}

void Domain::destroy() {
  if (members != 0) throw Refusal(EBUSY, "regions or QPs still belong to the protection domain");
  delete this;
}

MemoryRegion::MemoryRegion(Domain& domain, void* start, size_t size, uint64_t iova, unsigned access)
    : domain_(domain), iova_((access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova) {
  if ((access & IBV_ACCESS_ON_DEMAND) != 0) throw Refusal(EOPNOTSUPP, "there is no on-demand paging");
  require((access & ~kKnownAccess) == 0, "an access flag is unknown");
  const bool writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  require(writable || (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) == 0,
          "remote write access needs IBV_ACCESS_LOCAL_WRITE too");
  const auto address = reinterpret_cast<uintptr_t>(start);
  require(size <= UINT64_MAX - std::max(address, iova_), "the region's addresses wrap");
  if (size != 0) touch_pages(start, size, writable);

  const Adapter::Lock lock(domain.adapter());
  const uint32_t key = domain.adapter().add(*this);
  handle_.visible = {.context = domain.handle()->context,
                     .pd = domain.handle(),
                     .addr = start,
                     .length = size,
                     .handle = key,
                     .lkey = key,
                     .rkey = key};
  ++domain.members;
  if ((access & IBV_ACCESS_REMOTE_WRITE) == 0) return;
  lock->nic().regions().add(
      {.address = iova_, .size = size, .destination = address, .key = key, .domain = domain.number()});
}

void MemoryRegion::destroy() {
  {
    Adapter::Lock lock(domain_.adapter());
    withdraw(lock);
  }
  delete this;
}

void MemoryRegion::withdraw(Adapter::Lock& lock) {
  Adapter& adapter = domain_.adapter();
  lock->nic().regions().remove(handle()->handle);
  adapter.regions().erase(handle()->handle);
  lock.deliver();  // so that the QPs and the engine agree on which writes are unfinished
  for (const auto& [number, qp] : adapter.queue_pairs()) {
    if (readers == 0) break;
    qp->on_region_withdrawn(lock, *this);
  }
  --domain_.members;
}

std::optional<uintptr_t> MemoryRegion::locate(const Domain& domain, const ibv_sge& piece) const {
  const ibv_mr& mr = handle_.visible;
  const uint64_t offset = piece.addr - iova_;
  if (&domain != &domain_ || offset > mr.length || piece.length > mr.length - offset) return std::nullopt;
  return reinterpret_cast<uintptr_t>(mr.addr) + offset;
}

}  // namespace mrc::verbs

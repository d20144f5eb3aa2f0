// libibverbs: calls that the headers of the build machine may lack, up to rdma-core 65, and those yet to
// come. Assembler names keep our declarations from clashing with the headers' where they do have them.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "api/ibverbs/tables.hpp"
#include "api/verbs/memory.hpp"

namespace mrc::verbs {

// struct ibv_buf, which is opaque.
struct Buffer {
  const ibv_pd* pd;
  size_t size;
  std::unique_ptr<void, decltype(&std::free)> memory;

  bool holds(const void* start, size_t length) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(memory.get());
    return offset <= size && length <= size - offset;
  }
};

// struct ibv_mr_init_attr. A caller's may end after the last field that its mask names.
struct RegionRequest {
  static constexpr uint64_t kIova = 1 << 0;
  static constexpr uint64_t kAddress = 1 << 1;
  static constexpr uint64_t kBuffer = 1 << 5;

  size_t length;
  int access;
  uint64_t mask;
  uint64_t iova;
  void* address;
  int fd;
  uint64_t fd_offset;
  void* dma_handle;
  const Buffer* buffer;
};

ibv_mr* reg_mr_ex(ibv_pd* pd, const RegionRequest* request) asm("ibv_reg_mr_ex");
ibv_mr* reg_buf_mr(ibv_pd* pd, const Buffer* buffer, void* start, size_t size,
                   int access) asm("ibv_reg_buf_mr");
void* alloc_buf(ibv_pd* pd, size_t size, Buffer** buffer) asm("ibv_alloc_buf");
void free_buf(Buffer* buffer) asm("ibv_free_buf");
int query_port_speed(ibv_context* context, uint32_t port, uint64_t* speed) asm("ibv_query_port_speed");

ibv_mr* reg_mr_ex(ibv_pd* pd, const RegionRequest* request) {
  return pointer_or_null("ibv_reg_mr_ex", [&] {
    const auto has = [mask = given(request).mask](uint64_t bits) { return (mask & bits) != 0; };
    if (has(~(RegionRequest::kIova | RegionRequest::kAddress | RegionRequest::kBuffer)))
      throw Refusal(EOPNOTSUPP, "only host memory can be registered, and with no DMA handle");
    require(has(RegionRequest::kAddress), "the region needs an address");
    require(!has(RegionRequest::kBuffer) || (given(request->buffer).pd == pd &&
                                             request->buffer->holds(request->address, request->length)),
            "the region is outside the buffer, or of another protection domain");
    const uint64_t iova =
        has(RegionRequest::kIova) ? request->iova : reinterpret_cast<uintptr_t>(request->address);
    return (new MemoryRegion(Domain::of(pd), request->address, request->length, iova, request->access))
        ->handle();
  });
}

ibv_mr* reg_buf_mr(ibv_pd* pd, const Buffer* buffer, void* start, size_t size, int access) {
  const RegionRequest request{.length = size,
                              .access = access,
                              .mask = RegionRequest::kAddress | RegionRequest::kBuffer,
                              .address = start,
                              .buffer = buffer};
  return reg_mr_ex(pd, &request);
}

void* alloc_buf(ibv_pd* pd, size_t size, Buffer** buffer) {
  return pointer_or_null("ibv_alloc_buf", [&] {
    Buffer*& result = given(buffer);
    auto made = std::make_unique<Buffer>(Buffer{&given(pd), size, {nullptr, std::free}});
    void* memory = nullptr;
    if (const int code = posix_memalign(&memory, getpagesize(), size); code != 0) throw Refusal(code);
    made->memory.reset(memory);
    result = made.release();
    return memory;
  });
}

void free_buf(Buffer* buffer) { delete buffer; }

// In units of 100 Mb/s, and as nominal as the speed that ibv_query_port gives.
int query_port_speed(ibv_context* context, uint32_t port, uint64_t* speed) {
  return zero_or_error_number("ibv_query_port_speed", [&] {
    const Ports& ports = Context::of(context).adapter().ports();
    given(speed) = ports.is_up(ports.plane_of(port)) ? 250 : 0;
  });
}

// A call that we have never heard of goes to the real libibverbs, which jumps through a private table of the
// context's. Only that library knows the table's layout, and how each call refuses. So we let it set up a
// context as it would for a driver that implements nothing, and take the table from there.
verbs_ex_private* refusing_table() {
  static verbs_ex_private* const table = []() -> verbs_ex_private* {
    using SetUp = void*(ibv_device * device, int cmd_fd, size_t size, verbs_context* offset, uint32_t driver);
    auto* const set_up = reinterpret_cast<SetUp*>(dlsym(RTLD_DEFAULT, "_verbs_init_and_alloc_context"));
    static Extensible<ibv_device> device{};
    constexpr size_t kWords = 1024;
    const std::unique_ptr<void, decltype(&std::free)> block(
        set_up != nullptr ? set_up(&device, -1, kWords * sizeof(void*), nullptr, 0) : nullptr, std::free);
    if (!block) return nullptr;
    // A verbs_context grows at its front. It ends in the ibv_context, which starts with its device.
    auto** const words = static_cast<void**>(block.get());
    void** const context = std::find(words, words + kWords, &device);
    constexpr ptrdiff_t kBefore =
        (offsetof(verbs_context, context) - offsetof(verbs_context, priv)) / sizeof(void*);
    if (context == words + kWords || context - words < kBefore) return nullptr;
    return static_cast<verbs_ex_private*>(context[-kBefore]);
  }();
  return table;
}

}  // namespace mrc::verbs

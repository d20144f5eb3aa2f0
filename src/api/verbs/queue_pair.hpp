#pragma once

#include <vector>

#include "api/verbs/completion_queue.hpp"
#include "api/verbs/memory.hpp"
#include "api/verbs/qp_attributes.hpp"

namespace mrc::verbs {

struct QpSetup {
  Dialect dialect;
  Domain& domain;
  CompletionQueue& send_cq;
  CompletionQueue& receive_cq;
  ibv_qp_cap capacity;
  void* user_context;
  bool signals_all;
  uint64_t operations;  // of enum ibv_qp_create_send_ops_flags
};

// A verbs QP around the engine's, which exists from RTR on. Its states are in queue_pair.cpp and its work
// requests in work_queues.cpp.
class SOFTMRC_API QueuePair {
 public:
  // What a bad request does to the good ones before it in a list.
  enum class Batch : uint8_t { keep_those_before, all_or_nothing };

  static QueuePair& of(void* qp) { return decltype(handle_)::owner_of(qp); }

  QueuePair(Scope& scope, const QpSetup& setup);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  virtual ~QueuePair() = default;
  void destroy();

  ibv_qp* handle() { return &handle_.visible.qp_base; }
  Extensible<ibv_qp_ex>& extended_handle() { return handle_.visible; }
  const QpSetup& setup() const { return setup_; }
  Receipts& receipts() { return receipts_; }

  void modify(const QpChange& change);
  QpAttributes attributes();

  // On failure, `bad` is the first request that was not taken.
  void post(ibv_send_wr* first, ibv_send_wr*& bad, Batch batch = Batch::keep_those_before);
  void post(ibv_recv_wr* first, ibv_recv_wr*& bad);

  // These need the Lock.
  void withdraw(Adapter::Lock& lock);
  void on_completion(device::Datapath& datapath, const Completion& completion);
  void on_polled(uint32_t send_slots) {
    (send_slots != 0 ? used_send_slots_ : used_receive_slots_) -= std::max(send_slots, 1U);
  }
  void on_region_withdrawn(Adapter::Lock& lock, MemoryRegion& region);

 private:
  struct Write {
    engine::WorkRequest request;
    MemoryRegion* source = nullptr;        // if it is sent from where it is
    std::vector<uint8_t> copy;             // of inline data, or of several pieces
    ibv_wc_status fault = IBV_WC_SUCCESS;  // otherwise the engine never sees it, nor any after it
    bool signalled = false;
    bool fenced = false;  // it waits until all before it have finished
  };

  void connect(Adapter::Lock& lock, const QpAttributes& next);
  void reset(Adapter::Lock& lock);
  void use_hint(mrc_qp_hint* hint) const;
  void fail(device::Datapath& datapath, Status status);
  void on_failure(device::Datapath& datapath);

  void check(const ibv_send_wr& request, uint32_t ahead) const;
  void enqueue(Adapter::Lock& lock, Time now, const ibv_send_wr& request);
  uintptr_t gather(const ibv_send_wr& request, Write& write);
  void start_writes(device::Datapath& datapath, Time now);
  Write take_oldest_write();
  void finish_write(device::Datapath& datapath, ibv_wc_status status);
  void finish_receive(device::Datapath& datapath, const Completion& completion);
  void reach_fault(device::Datapath& datapath);
  void flush(device::Datapath& datapath);
  void complete(device::Datapath& datapath, CompletionQueue& queue, CompletionQueue::Entry entry,
                bool solicited);

  Handle<Extensible<ibv_qp_ex>, QueuePair> handle_{.owner = this};
  Scope& scope_;
  Adapter& adapter_;
  QpSetup setup_;
  QpAttributes attributes_;
  device::ProfileLease lease_;
  Receipts receipts_;
  Ring<Write> writes_;
  Ring<uint64_t> receives_;
  uint32_t number_ = 0;
  uint32_t used_send_slots_ = 0;
  uint32_t used_receive_slots_ = 0;
  uint32_t unstarted_writes_ = 0;   // the newest, which the engine has not been given
  uint32_t unreported_writes_ = 0;  // finished since the last completion
  bool halted_ = false;             // a write in the queue has a fault
};

// For an operation that MRC lacks.
[[noreturn]] SOFTMRC_API void refuse_operation(uint32_t opcode);

// ibv_post_send, ibv_post_recv and their twins.
template <class Request>
int post_list(const char* call, void* qp, Request* first, Request** bad) {
  Request* refused = first;
  const int code = zero_or_error_number(call, [&] { QueuePair::of(qp).post(first, refused); });
  if (code != 0) put(bad, refused);
  return code;
}

}  // namespace mrc::verbs

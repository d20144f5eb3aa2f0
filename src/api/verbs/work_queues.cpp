// A QueuePair's work requests, from post to completion.

#include <fmt/core.h>

#include "api/verbs/queue_pair.hpp"

namespace mrc::verbs {
namespace {

ibv_wc_status status_of(Status status) {
  switch (status) {
    case Status::success: return IBV_WC_SUCCESS;
    case Status::flushed: return IBV_WC_WR_FLUSH_ERR;
    case Status::local_length_error: return IBV_WC_LOC_LEN_ERR;
    case Status::local_operation_error: return IBV_WC_LOC_QP_OP_ERR;
    case Status::local_protection_error: return IBV_WC_LOC_PROT_ERR;
    case Status::bad_response: return IBV_WC_BAD_RESP_ERR;
    case Status::remote_invalid_request: return IBV_WC_REM_INV_REQ_ERR;
    case Status::remote_access_error: return IBV_WC_REM_ACCESS_ERR;
    case Status::remote_operation_error: return IBV_WC_REM_OP_ERR;
    case Status::retry_exceeded: return IBV_WC_RETRY_EXC_ERR;
    case Status::rnr_retry_exceeded: return IBV_WC_RNR_RETRY_EXC_ERR;
    case Status::completion_overflow: break;
  }
  return IBV_WC_GENERAL_ERR;
}

const char* operation_name(uint32_t opcode) {
  switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV: return "Send";
    case IBV_WR_RDMA_READ: return "RDMA Read";
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return "an atomic operation";
    default: return "this operation";
  }
}

std::span<const ibv_sge> pieces_of(const ibv_send_wr& request) {
  return {request.sg_list, static_cast<size_t>(request.num_sge)};
}

uint64_t size_of(const ibv_send_wr& request) {
  uint64_t size = 0;
  for (const ibv_sge& piece : pieces_of(request)) size += piece.length;
  return size;
}

}  // namespace

void refuse_operation(uint32_t opcode) {
  throw Refusal(EOPNOTSUPP,
                fmt::format("{} is not supported: MRC has only RDMA Write and Write with Immediate",
                            operation_name(opcode)));
}

void QueuePair::post(ibv_send_wr* first, ibv_send_wr*& bad, Batch batch) {
  Adapter::Lock lock(adapter_);
  if (batch == Batch::all_or_nothing) {
    uint32_t ahead = 0;
    for (bad = first; bad != nullptr; bad = bad->next) check(*bad, ahead++);
  }
  const Time now = monotonic_now();
  const bool goes_at_once = writes_.size() < device::Progress::kWritesSentAtOnce;
  for (bad = first; bad != nullptr; bad = bad->next) {
    check(*bad, 0);
    enqueue(lock, now, *bad);
  }
  if (goes_at_once) lock.send(now);
}

void QueuePair::check(const ibv_send_wr& request, uint32_t ahead) const {
  const ibv_qp_cap& capacity = setup_.capacity;
  if (number_in(request.opcode) > IBV_WR_RDMA_WRITE_WITH_IMM) refuse_operation(number_in(request.opcode));
  require(attributes_.state() == IBV_QPS_RTS || attributes_.state() == IBV_QPS_ERR,
          "the QP is not yet in RTS");
  require(static_cast<uint32_t>(request.num_sge) <= capacity.max_send_sge,
          "num_sge is over the QP's max_send_sge");
  require(request.num_sge == 0 || request.sg_list != nullptr, "sg_list is null");
  require((request.send_flags & IBV_SEND_INLINE) == 0 || size_of(request) <= capacity.max_inline_data,
          "the inline data is over the QP's max_inline_data");
  require(request.opcode == IBV_WR_RDMA_WRITE || attributes_.mrc.wimm.max_wimm != 0,
          "max_wimm is 0, so the QP sends no immediates");
  if (used_send_slots_ + ahead >= capacity.max_send_wr) throw Refusal(ENOMEM);
}

void QueuePair::enqueue(Adapter::Lock& lock, Time now, const ibv_send_wr& request) {
  const bool is_stopped = halted_ || attributes_.state() == IBV_QPS_ERR;
  Write write{.request = {.id = request.wr_id,
                          .address = request.wr.rdma.remote_addr,
                          .key = request.wr.rdma.rkey,
                          .immediate = be32toh(request.imm_data),
                          .has_immediate = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM,
                          .solicited = (request.send_flags & IBV_SEND_SOLICITED) != 0},
              .fault = is_stopped ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS,
              .signalled = setup_.signals_all || (request.send_flags & IBV_SEND_SIGNALED) != 0,
              .fenced = (request.send_flags & IBV_SEND_FENCE) != 0};
  if (!is_stopped) write.request.source = gather(request, write);
  const Write& queued = writes_.push_back(std::move(write));
  ++used_send_slots_;
  ++unstarted_writes_;
  adapter_.wait_predictor().on_posted();
  if (queued.fault != IBV_WC_SUCCESS) {
    halted_ = true;
    return reach_fault(*lock);
  }
  if (queued.source != nullptr) ++queued.source->readers;
  start_writes(*lock, now);
}

void QueuePair::start_writes(device::Datapath& datapath, Time now) {
  for (; unstarted_writes_ != 0 && attributes_.state() == IBV_QPS_RTS; --unstarted_writes_) {
    const uint32_t unfinished = writes_.size() - unstarted_writes_;
    const Write& next = writes_[unfinished];
    if (next.fault != IBV_WC_SUCCESS || (next.fenced && unfinished != 0)) return;
    datapath.nic().post(now, number_, next.request);
    if (adapter_.ports().encrypts() && datapath.nic().find_qp(number_)->is_held)
      datapath.key_agreement().on_write_posted(now, number_);
  }
}

// The engine sends from one run of bytes, so anything else is copied into one.
uintptr_t QueuePair::gather(const ibv_send_wr& request, Write& write) {
  const uint64_t size = size_of(request);
  if (size > kMaxWriteSize) {
    write.fault = IBV_WC_LOC_LEN_ERR;
    return 0;
  }
  write.request.size = static_cast<uint32_t>(size);
  for (const ibv_sge& piece : pieces_of(request)) {
    if (piece.length == 0) continue;
    uintptr_t start = piece.addr;
    if ((request.send_flags & IBV_SEND_INLINE) == 0) {
      const auto found = adapter_.regions().find(piece.lkey);
      const auto place =
          found != adapter_.regions().end() ? found->second->locate(setup_.domain, piece) : std::nullopt;
      if (!place) {
        write.fault = IBV_WC_LOC_PROT_ERR;
        return 0;
      }
      start = *place;
      if (piece.length == size) {
        write.source = found->second;
        return start;
      }
    }
    const auto* bytes = reinterpret_cast<const uint8_t*>(start);
    write.copy.reserve(size);
    write.copy.insert(write.copy.end(), bytes, bytes + piece.length);
  }
  return reinterpret_cast<uintptr_t>(write.copy.data());
}

void QueuePair::post(ibv_recv_wr* first, ibv_recv_wr*& bad) {
  const Adapter::Lock lock(adapter_);
  for (bad = first; bad != nullptr; bad = bad->next) {
    const ibv_qp_state state = attributes_.state();
    require(state != IBV_QPS_RESET, "the QP is not yet in INIT");
    require(static_cast<uint32_t>(bad->num_sge) <= setup_.capacity.max_recv_sge,
            "num_sge is over the QP's max_recv_sge");
    if (used_receive_slots_ >= setup_.capacity.max_recv_wr) throw Refusal(ENOMEM);
    receives_.push_back(bad->wr_id);
    ++used_receive_slots_;
    if (state == IBV_QPS_ERR) {
      flush(*lock);
    } else if (state != IBV_QPS_INIT) {
      lock->nic().post_receive(number_, bad->wr_id);
    }
  }
}

// A fault of our own can flush a request before the engine has finished with it.
void QueuePair::on_completion(device::Datapath& datapath, const Completion& completion) {
  if (completion.kind == Completion::Kind::failure) return on_failure(datapath);
  if (completion.kind == Completion::Kind::immediate) {
    if (!receives_.empty()) finish_receive(datapath, completion);
  } else if (!writes_.empty()) {
    finish_write(datapath, status_of(completion.status));
    if (completion.status != Status::success || unstarted_writes_ == 0) return;
    start_writes(datapath, monotonic_now());
    reach_fault(datapath);
  }
}

// A faulty write fails the QP only when its turn has come.
void QueuePair::reach_fault(device::Datapath& datapath) {
  if (writes_.empty() || writes_.front().fault == IBV_WC_SUCCESS) return;
  finish_write(datapath, writes_.front().fault);
  fail(datapath, Status::flushed);
}

QueuePair::Write QueuePair::take_oldest_write() {
  Write write = std::move(writes_.front());
  writes_.pop_front();
  unstarted_writes_ = std::min(unstarted_writes_, writes_.size());
  if (write.source != nullptr) --write.source->readers;
  adapter_.wait_predictor().on_finished(1);
  return write;
}

void QueuePair::finish_write(device::Datapath& datapath, ibv_wc_status status) {
  const Write write = take_oldest_write();
  ++unreported_writes_;
  if (!write.signalled && status == IBV_WC_SUCCESS) return;
  complete(datapath, setup_.send_cq,
           {.completion = {.wr_id = write.request.id,
                           .status = status,
                           .opcode = IBV_WC_RDMA_WRITE,
                           .byte_len = write.request.size},
            .send_slots = std::exchange(unreported_writes_, 0)},
           false);
}

void QueuePair::finish_receive(device::Datapath& datapath, const Completion& completion) {
  ibv_wc result{.wr_id = *receives_.take_front(),
                .status = status_of(completion.status),
                .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
                .byte_len = completion.size};
  result.imm_data = htobe32(completion.immediate);
  result.src_qp = attributes_.verbs.dest_qp_num;
  result.wc_flags = completion.status == Status::success ? IBV_WC_WITH_IMM : 0;
  complete(datapath, setup_.receive_cq, {.completion = result}, completion.solicited);
}

void QueuePair::flush(device::Datapath& datapath) {
  while (!writes_.empty()) finish_write(datapath, IBV_WC_WR_FLUSH_ERR);
  while (!receives_.empty()) finish_receive(datapath, {.status = Status::flushed});
}

void QueuePair::complete(device::Datapath& datapath, CompletionQueue& queue, CompletionQueue::Entry entry,
                         bool solicited) {
  entry.qp = this;
  entry.completion.qp_num = number_;
  if (queue.push(entry, solicited) || attributes_.state() == IBV_QPS_ERR) return;
  scope_.events().push({{.qp = handle()}, IBV_EVENT_QP_FATAL}, &receipts_);
  fail(datapath, Status::flushed);
}

}  // namespace mrc::verbs

#include "api/ibverbs/extended_qp.hpp"

namespace mrc::verbs {

// These calls return nothing, so the first failure is kept for ibv_wr_complete.
template <class Step>
void ExtendedQp::build(ibv_qp_ex* qp, Step step) {
  auto& self = static_cast<ExtendedQp&>(QueuePair::of(qp));
  if (self.error_ == 0) self.error_ = zero_or_error_number("ibv_wr_complete", [&] { step(self); });
}

void ExtendedQp::refuse(ibv_qp_ex* qp, ibv_wr_opcode opcode) {
  build(qp, [opcode](ExtendedQp& /*self*/) { refuse_operation(opcode); });
}

ExtendedQp::ExtendedQp(Scope& scope, const QpSetup& setup) : QueuePair(scope, setup) {
  Extensible<ibv_qp_ex>& calls = extended_handle();
  // Any other operation, present or future, is refused.
  calls.fill_calls(
      offsetof(ibv_qp_ex, wr_atomic_cmp_swp), +[](ibv_qp_ex* qp) { refuse(qp, IBV_WR_DRIVER1); });
  calls.wr_start = [](ibv_qp_ex* qp) { static_cast<ExtendedQp&>(of(qp)).builder_.lock(); };
  calls.wr_complete = [](ibv_qp_ex* qp) {
    build(qp, [](ExtendedQp& self) { self.post_drafts(); });
    return static_cast<ExtendedQp&>(of(qp)).finish();
  };
  calls.wr_abort = [](ibv_qp_ex* qp) { static_cast<ExtendedQp&>(of(qp)).finish(); };

  calls.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
    build(qp, [&](ExtendedQp& self) { self.begin(IBV_WR_RDMA_WRITE, rkey, address, 0); });
  };
  calls.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, __be32 immediate) {
    build(qp, [&](ExtendedQp& self) { self.begin(IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address, immediate); });
  };
  calls.wr_set_sge = [](ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {
    const ibv_sge piece{address, length, lkey};
    build(qp, [&](ExtendedQp& self) { self.set_pieces({&piece, 1}); });
  };
  calls.wr_set_sge_list = [](ibv_qp_ex* qp, size_t count, const ibv_sge* pieces) {
    build(qp, [&](ExtendedQp& self) { self.set_pieces({pieces, count}); });
  };
  calls.wr_set_inline_data = [](ibv_qp_ex* qp, void* address, size_t length) {
    const ibv_data_buf buffer{address, length};
    build(qp, [&](ExtendedQp& self) { self.set_inline({&buffer, 1}); });
  };
  calls.wr_set_inline_data_list = [](ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
    build(qp, [&](ExtendedQp& self) { self.set_inline({buffers, count}); });
  };

  calls.wr_rdma_read = [](auto* qp, auto...) { refuse(qp, IBV_WR_RDMA_READ); };
  calls.wr_send = [](auto* qp, auto...) { refuse(qp, IBV_WR_SEND); };
  calls.wr_send_imm = calls.wr_send_inv = [](auto* qp, auto...) { refuse(qp, IBV_WR_SEND); };
  calls.wr_send_tso = [](auto* qp, auto...) { refuse(qp, IBV_WR_SEND); };
  calls.wr_set_ud_addr = [](auto* qp, auto...) { refuse(qp, IBV_WR_SEND); };
  calls.wr_set_xrc_srqn = [](auto* qp, auto...) { refuse(qp, IBV_WR_DRIVER1); };
  calls.wr_atomic_cmp_swp = [](auto* qp, auto...) { refuse(qp, IBV_WR_ATOMIC_CMP_AND_SWP); };
  calls.wr_atomic_fetch_add = [](auto* qp, auto...) { refuse(qp, IBV_WR_ATOMIC_FETCH_AND_ADD); };
  calls.wr_bind_mw = [](auto* qp, auto...) { refuse(qp, IBV_WR_BIND_MW); };
  calls.wr_local_inv = [](auto* qp, auto...) { refuse(qp, IBV_WR_LOCAL_INV); };
}

void ExtendedQp::begin(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address, __be32 immediate) {
  if (draft_count_ >= setup().capacity.max_send_wr) throw Refusal(ENOMEM);
  if (draft_count_ == drafts_.size()) drafts_.emplace_back();
  ibv_send_wr& request = drafts_[draft_count_++].request;
  request = {.wr_id = extended_handle().wr_id,
             .opcode = opcode,
             .send_flags = extended_handle().wr_flags & ~unsigned{IBV_SEND_INLINE}};
  request.imm_data = immediate;
  request.wr.rdma = {address, rkey};
}

ExtendedQp::Draft& ExtendedQp::current() {
  require(draft_count_ != 0, "data was given before any operation");
  return drafts_[draft_count_ - 1];
}

void ExtendedQp::set_pieces(std::span<const ibv_sge> pieces) {
  require(pieces.size() <= setup().capacity.max_send_sge, "the list is over the QP's max_send_sge");
  current().pieces.assign(pieces.begin(), pieces.end());
  current().request.num_sge = static_cast<int>(pieces.size());
}

// The program may reuse its buffers as soon as this returns.
void ExtendedQp::set_inline(std::span<const ibv_data_buf> buffers) {
  std::vector<uint8_t>& bytes = current().inline_data;
  bytes.clear();
  for (const ibv_data_buf& buffer : buffers) {
    require(buffer.length <= setup().capacity.max_inline_data - bytes.size(),
            "the inline data is over the QP's max_inline_data");
    const auto* start = static_cast<const uint8_t*>(buffer.addr);
    bytes.insert(bytes.end(), start, start + buffer.length);
  }
  const ibv_sge whole{reinterpret_cast<uintptr_t>(bytes.data()), static_cast<uint32_t>(bytes.size())};
  set_pieces({&whole, 1});
  current().request.send_flags |= IBV_SEND_INLINE;
}

void ExtendedQp::post_drafts() {
  ibv_send_wr* first = nullptr;
  for (size_t at = draft_count_; at-- > 0;) {
    drafts_[at].request.sg_list = drafts_[at].pieces.data();
    drafts_[at].request.next = std::exchange(first, &drafts_[at].request);
  }
  ibv_send_wr* bad = nullptr;
  post(first, bad, Batch::all_or_nothing);
}

int ExtendedQp::finish() {
  const std::lock_guard lock(builder_, std::adopt_lock);
  draft_count_ = 0;
  return std::exchange(error_, 0);
}

}  // namespace mrc::verbs

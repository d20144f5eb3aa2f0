#pragma once

#include "api/verbs/queue_pair.hpp"

namespace mrc::verbs {

// A QP that also takes requests through the ibv_wr_ calls. They build a list, which ibv_wr_complete posts
// whole or not at all.
class ExtendedQp final : public QueuePair {
 public:
  ExtendedQp(Scope& scope, const QpSetup& setup);

 private:
  struct Draft {
    ibv_send_wr request{};
    std::vector<ibv_sge> pieces;
    std::vector<uint8_t> inline_data;
  };

  template <class Step>
  static void build(ibv_qp_ex* qp, Step step);
  static void refuse(ibv_qp_ex* qp, ibv_wr_opcode opcode);
  void begin(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address, __be32 immediate);
  Draft& current();
  void set_pieces(std::span<const ibv_sge> pieces);
  void set_inline(std::span<const ibv_data_buf> buffers);
  void post_drafts();
  int finish();

  std::mutex builder_;         // held from ibv_wr_start on
  std::vector<Draft> drafts_;  // kept between lists, with their memory
  size_t draft_count_ = 0;
  int error_ = 0;
};

}  // namespace mrc::verbs

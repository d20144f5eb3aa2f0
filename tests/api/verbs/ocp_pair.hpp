#pragma once

#include "api/verbs/device.hpp"
#include "mrc_ctl.h"

namespace mrc::test {

// QPs of the OCP's interface, on one completion queue.
class OcpPair : public DeviceTest {
 protected:
  static int error_of(int result) { return result == -1 ? errno : -result; }

  mrc_qp* make_qp() {
    mrc_qp_init_attr init{.send_cq = cq, .recv_cq = cq, .cap = {128, 128, 1, 1, 0}, .pd = pd};
    return keep(mrc_create_qp(ocp, &init), mrc_destroy_qp);
  }

  static uint32_t number_of(mrc_qp* qp) {
    uint32_t number = 0;
    EXPECT_EQ(mrc_get_qpn(qp, &number), 0);
    return number;
  }

  // With the verbs attributes that do not apply, and that real programs pass all the same.
  int step(mrc_qp* qp, ibv_qp_state state, uint32_t peer = 0, mrc_qp_attr attr = {}, int mask = 0) {
    ibv_qp_attr verbs = attributes(state, peer);
    verbs.timeout = 7;
    verbs.retry_cnt = verbs.rnr_retry = 14;
    const int verbs_mask = state == IBV_QPS_INIT  ? kToInit
                           : state == IBV_QPS_RTR ? kPath
                           : state == IBV_QPS_RTS ? kToRts & ~IBV_QP_MAX_QP_RD_ATOMIC
                                                  : IBV_QP_STATE;
    return mrc_modify_qp(qp, &verbs, verbs_mask, &attr, mask);
  }

  // All the MRC attributes are given at the first step.
  void bring_up(mrc_qp* qp, uint32_t peer, const mrc_qp_attr& attr = {}, int mask = 0) {
    ASSERT_EQ(step(qp, IBV_QPS_INIT, 0, attr, mask), 0);
    ASSERT_EQ(step(qp, IBV_QPS_RTR, peer), 0);
    ASSERT_EQ(step(qp, IBV_QPS_RTS), 0);
  }

  void connect(const mrc_qp_attr& attr = {}, int mask = 0) {
    sender = make_qp();
    receiver = make_qp();
    bring_up(sender, number_of(receiver), attr, mask);
    bring_up(receiver, number_of(sender), attr, mask);
  }

  static int post(mrc_qp* qp, const ibv_send_wr& request) {
    ibv_send_wr copy = request;
    return mrc_post_send(qp, &copy, nullptr);
  }

  ibv_wc next() {
    ibv_wc completion{.status = IBV_WC_GENERAL_ERR};
    EXPECT_TRUE(eventually([&] { return mrc_poll_cq(cq, 1, &completion) != 0; }));
    return completion;
  }

  // Writes with immediates, all outstanding together.
  void expect_to_carry(size_t writes, size_t size = 20'000) {
    const Memory& from = registered(pattern(writes * size));
    const Memory& to = registered(Bytes(writes * size));
    for (size_t at = 0; at < writes; ++at) {
      ibv_recv_wr receive{};
      ASSERT_EQ(mrc_post_recv(receiver, &receive, nullptr), 0);
      ASSERT_EQ(post(sender, Write({from.piece(at * size, size)}, to, at * size).with_immediate(0)), 0);
    }
    for (size_t left = 2 * writes; left > 0; --left) ASSERT_EQ(next().status, IBV_WC_SUCCESS);
    EXPECT_TRUE(to.bytes == from.bytes);
  }

  mrc_context* ocp = keep(mrc_create_context(context, nullptr), mrc_destroy_context);
  mrc_cq* cq = keep(mrc_create_cq(ocp, 256, nullptr, nullptr, 0), mrc_destroy_cq);
  mrc_qp* sender = nullptr;
  mrc_qp* receiver = nullptr;
};

}  // namespace mrc::test

/* Uses what rdma-core has gained between releases 44 and 65. The argument is the path of the real libibverbs.
 */

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

static const int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

static void connect_to_itself(struct ibv_qp* qp) {
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                             .path_mtu = IBV_MTU_1024,
                             .dest_qp_num = qp->qp_num,
                             .qp_access_flags = kAccess,
                             .ah_attr = {.is_global = 1, .port_num = 1},
                             .port_num = 1};
  assert(ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid) == 0);
  assert(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
  attr.qp_state = IBV_QPS_RTR;
  assert(ibv_modify_qp(qp, &attr,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
  attr.qp_state = IBV_QPS_RTS;
  assert(ibv_modify_qp(qp, &attr,
                       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                           IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT) == 0);
}

static void write_between_new_kinds_of_region(struct ibv_pd* pd, struct ibv_qp_ex* qp, struct ibv_cq_ex* cq) {
  struct ibv_buf* buffer = NULL;
  char* from = ibv_alloc_buf(pd, 16, &buffer);
  assert(from != NULL);
  strcpy(from, "in order");
  assert(ibv_reg_buf_mr(pd, buffer, from + 1, 16, 0) == NULL && errno == EINVAL);
  struct ibv_mr* source = ibv_reg_buf_mr(pd, buffer, from, 16, 0);

  char to[16] = "";
  struct ibv_mr_init_attr request = {.length = sizeof to, .access = kAccess, .iova = 1000, .addr = to};
  assert(ibv_reg_mr_ex(pd, &request) == NULL && errno == EINVAL);
  request.comp_mask = IBV_REG_MR_MASK_FD | IBV_REG_MR_MASK_FD_OFFSET | IBV_REG_MR_MASK_IOVA;
  assert(ibv_reg_mr_ex(pd, &request) == NULL && errno == EOPNOTSUPP);
  request.comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA;
  struct ibv_mr* target = ibv_reg_mr_ex(pd, &request);
  assert(source != NULL && target != NULL && target->addr == to);

  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_start(qp);
  ibv_wr_flush(qp, target->rkey, 1000, 8, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE);
  ibv_wr_atomic_write(qp, target->rkey, 1000, from);
  assert(ibv_wr_complete(qp) == EOPNOTSUPP);
  ibv_wr_start(qp);
  ibv_wr_rdma_write(qp, target->rkey, 1000);
  ibv_wr_set_sge(qp, source->lkey, (uintptr_t)from, 9);
  assert(ibv_wr_complete(qp) == 0);
  struct ibv_poll_cq_attr plain = {0};
  while (ibv_start_poll(cq, &plain) == ENOENT) continue;
  assert(cq->status == IBV_WC_SUCCESS && ibv_wc_read_completion_wallclock_ns(cq) == 0);
  ibv_end_poll(cq);
  assert(strcmp(to, "in order") == 0);
  assert(ibv_dereg_mr(source) == 0 && ibv_dereg_mr(target) == 0);
  ibv_free_buf(buffer);
}

/* Going past ours to the real library's functions is what any call that we have never heard of does. */
static void call_the_real_library(const char* path, struct ibv_pd* pd) {
  void* real = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  assert(real != NULL);
  __typeof__(ibv_query_port_speed)* query_port_speed = dlsym(real, "ibv_query_port_speed");
  __typeof__(ibv_reg_mr_ex)* reg_mr_ex = dlsym(real, "ibv_reg_mr_ex");
  uint64_t speed = 0;
  assert(query_port_speed(pd->context, 1, &speed) == EOPNOTSUPP);
  struct ibv_mr_init_attr request = {
      .length = sizeof speed, .comp_mask = IBV_REG_MR_MASK_ADDR, .addr = &speed};
  errno = 0;
  assert(reg_mr_ex(pd, &request) == NULL && errno == EOPNOTSUPP);
}

int main(int argc, char** argv) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  assert(devices != NULL && strcmp(ibv_get_device_name(devices[0]), "mrc0") == 0);
  struct ibv_context* context = ibv_open_device(devices[0]);
  struct ibv_pd* pd = ibv_alloc_pd(context);

  uint64_t speed = 0;
  assert(ibv_query_port_speed(context, 1, &speed) == 0 && speed == 250);
  assert(ibv_query_port_speed(context, 257, &speed) == EINVAL);
  struct ibv_dmah_init_attr handle = {0};
  assert(ibv_alloc_dmah(context, &handle) == NULL && errno == EOPNOTSUPP);
  struct ibv_comp_cntr_caps caps;
  assert(ibv_query_comp_cntr_caps(context, &caps) == EOPNOTSUPP);

  struct ibv_cq_init_attr_ex queue = {.cqe = 4};
  struct ibv_cq_ex* cq = ibv_create_cq_ex(context, &queue);
  struct ibv_qp_init_attr_ex init = {.send_cq = ibv_cq_ex_to_cq(cq),
                                     .recv_cq = ibv_cq_ex_to_cq(cq),
                                     .cap = {4, 4, 1, 1, 0},
                                     .qp_type = IBV_QPT_RC,
                                     .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                     .pd = pd,
                                     .send_ops_flags = IBV_QP_EX_WITH_FLUSH};
  assert(ibv_create_qp_ex(context, &init) == NULL && errno == EOPNOTSUPP);
  init.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
  struct ibv_qp* qp = ibv_create_qp_ex(context, &init);
  connect_to_itself(qp);
  assert(ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS) ==
         (IBV_QUERY_QP_DATA_IN_ORDER_WHOLE_MSG | IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES));
  write_between_new_kinds_of_region(pd, ibv_qp_to_qp_ex(qp), cq);
  if (argc > 1) call_the_real_library(argv[1], pd);
  puts("all well");
  return ibv_close_device(context);
}

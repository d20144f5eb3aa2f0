/* The OCP's binary interface on 64-bit Linux. Compiling this as C is the test. */

#include <stddef.h>

#include "mrc_ctl.h"

#define SIZE(name, size) _Static_assert(sizeof(struct name) == (size), #name)
#define MEMBER(name, member, offset, size)                                                                 \
  _Static_assert(offsetof(struct name, member) == (offset) && sizeof(((struct name*)0)->member) == (size), \
                 #member)
#define VALUE(name, value) _Static_assert((uint32_t)(name) == (value), #name)
#define FUNCTION(name, result, ...) _Static_assert(_Generic(&(name), result(*)(__VA_ARGS__) : 1), #name)

SIZE(mrc_device_attr, 20);
MEMBER(mrc_device_attr, mrc_protocol_version, 0, 4);
MEMBER(mrc_device_attr, wimm_attr, 4, 4);
MEMBER(mrc_device_attr, wimm_attr.max_wimm, 4, 2);
MEMBER(mrc_device_attr, wimm_attr.max_wimm_dest, 6, 2);
MEMBER(mrc_device_attr, mpr_attr, 8, 2);
MEMBER(mrc_device_attr, mpr_attr.max_mpr, 8, 1);
MEMBER(mrc_device_attr, mpr_attr.mpr_resolution, 9, 1);
MEMBER(mrc_device_attr, qp_attr, 12, 4);
MEMBER(mrc_device_attr, qp_attr.max_qp_hint, 12, 4);
MEMBER(mrc_device_attr, cap, 16, 4);

SIZE(mrc_context_attr, 8);
MEMBER(mrc_context_attr, mrc_api_version_used, 0, 4);
MEMBER(mrc_context_attr, mrc_vendor_api_version_used, 4, 4);

SIZE(mrc_qp_hint_attr, 140);
MEMBER(mrc_qp_hint_attr, num_qps_per_peer, 0, 4);
MEMBER(mrc_qp_hint_attr, num_send_peers, 4, 4);
MEMBER(mrc_qp_hint_attr, num_remote_recv_peers, 8, 4);
MEMBER(mrc_qp_hint_attr, vendor_cfg, 12, 128);

SIZE(mrc_qp_hint_init_attr, 140);
MEMBER(mrc_qp_hint_init_attr, attr, 0, 140);

SIZE(mrc_qp_init_attr, 72);
MEMBER(mrc_qp_init_attr, qp_context, 0, 8);
MEMBER(mrc_qp_init_attr, send_cq, 8, 8);
MEMBER(mrc_qp_init_attr, recv_cq, 16, 8);
MEMBER(mrc_qp_init_attr, cap, 24, 20);
MEMBER(mrc_qp_init_attr, sq_sig_all, 44, 4);
MEMBER(mrc_qp_init_attr, pd, 48, 8);
MEMBER(mrc_qp_init_attr, send_ops_flags, 56, 8);
MEMBER(mrc_qp_init_attr, protocol_version, 64, 4);

SIZE(mrc_qp_attr, 176);
MEMBER(mrc_qp_attr, mpr, 0, 2);
MEMBER(mrc_qp_attr, mpr.mpr, 0, 1);
MEMBER(mrc_qp_attr, mpr.mpr_dest, 1, 1);
MEMBER(mrc_qp_attr, wimm, 2, 4);
MEMBER(mrc_qp_attr, wimm.max_wimm, 2, 2);
MEMBER(mrc_qp_attr, wimm.max_wimm_dest, 4, 2);
MEMBER(mrc_qp_attr, timeout, 6, 1);
MEMBER(mrc_qp_attr, profile, 8, 16);
MEMBER(mrc_qp_attr, profile.ev_profile_id, 8, 8);
MEMBER(mrc_qp_attr, profile.cc_profile_id, 16, 8);
MEMBER(mrc_qp_attr, retry, 24, 2);
MEMBER(mrc_qp_attr, retry.linear_cnt, 24, 1);
MEMBER(mrc_qp_attr, retry.exp_cnt, 25, 1);
MEMBER(mrc_qp_attr, qp_hint, 32, 8);
MEMBER(mrc_qp_attr, cap, 40, 4);
MEMBER(mrc_qp_attr, vendor_cfg, 44, 128);

SIZE(mrc_async_event, 16);
MEMBER(mrc_async_event, element, 0, 8);
MEMBER(mrc_async_event, element.cq, 0, 8);
MEMBER(mrc_async_event, element.qp, 0, 8);
MEMBER(mrc_async_event, element.port_num, 0, 4);
MEMBER(mrc_async_event, event_type, 8, 4);

SIZE(mrc_ctl_device_attr, 72);
MEMBER(mrc_ctl_device_attr, mrc_ctl_protocol_version, 0, 4);
MEMBER(mrc_ctl_device_attr, ev, 4, 40);
MEMBER(mrc_ctl_device_attr, ev.ev_max_fmt_profiles, 4, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_max_profiles, 8, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_max_count, 12, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_free_count, 16, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_max_count_profile, 20, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_count_align, 24, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_max_width, 28, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_fmt_mode_mask, 32, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_mode_mask, 36, 4);
MEMBER(mrc_ctl_device_attr, ev.ev_op_max_entries, 40, 4);
MEMBER(mrc_ctl_device_attr, cc, 48, 16);
MEMBER(mrc_ctl_device_attr, cc.cc_max_profiles, 48, 4);
MEMBER(mrc_ctl_device_attr, cc.algorithms, 56, 8);
MEMBER(mrc_ctl_device_attr, phy_port_mask, 64, 4);
MEMBER(mrc_ctl_device_attr, opt_attr, 68, 4);

SIZE(mrc_ctl_port_attr, 4);
MEMBER(mrc_ctl_port_attr, port_admin_state, 0, 4);

SIZE(mrc_ctl_ev_fmt_field, 1);
MEMBER(mrc_ctl_ev_fmt_field, width, 0, 1);

SIZE(mrc_ctl_ev_fmt_profile_attr, 168);
MEMBER(mrc_ctl_ev_fmt_profile_attr, profile_state, 0, 4);
MEMBER(mrc_ctl_ev_fmt_profile_attr, cur_profile_state, 4, 4);
MEMBER(mrc_ctl_ev_fmt_profile_attr, ev_fmt_mode, 8, 4);
MEMBER(mrc_ctl_ev_fmt_profile_attr, ev_fmt_op, 16, 24);
MEMBER(mrc_ctl_ev_fmt_profile_attr, ev_fmt_op.op, 16, 4);
MEMBER(mrc_ctl_ev_fmt_profile_attr, ev_fmt_op.fmt_fields, 24, 8);
MEMBER(mrc_ctl_ev_fmt_profile_attr, ev_fmt_op.fmt_field_count, 32, 4);
MEMBER(mrc_ctl_ev_fmt_profile_attr, vendor_cfg, 40, 128);

SIZE(mrc_ctl_ev, 33);
MEMBER(mrc_ctl_ev, val, 0, 32);
MEMBER(mrc_ctl_ev, port, 32, 1);

SIZE(mrc_ctl_ev_field, 20);
MEMBER(mrc_ctl_ev_field, width, 0, 4);
MEMBER(mrc_ctl_ev_field, init_val, 4, 4);
MEMBER(mrc_ctl_ev_field, min_val, 8, 4);
MEMBER(mrc_ctl_ev_field, max_val, 12, 4);
MEMBER(mrc_ctl_ev_field, mask, 16, 4);

SIZE(mrc_ctl_ev_op_entry, 76);
MEMBER(mrc_ctl_ev_op_entry, ev, 0, 33);
MEMBER(mrc_ctl_ev_op_entry, ev_new, 33, 33);
MEMBER(mrc_ctl_ev_op_entry, state, 68, 4);
MEMBER(mrc_ctl_ev_op_entry, flags, 72, 4);

SIZE(mrc_ctl_ev_profile_attr, 216);
MEMBER(mrc_ctl_ev_profile_attr, profile_state, 0, 4);
MEMBER(mrc_ctl_ev_profile_attr, cur_profile_state, 4, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_mode, 8, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_fmt_profile_id, 16, 8);
MEMBER(mrc_ctl_ev_profile_attr, ev_count, 24, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_min_active, 28, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_event_mask, 32, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_op, 40, 24);
MEMBER(mrc_ctl_ev_profile_attr, ev_op.op, 40, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_op.entries, 48, 8);
MEMBER(mrc_ctl_ev_profile_attr, ev_op.entry_count, 56, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_fields_op, 64, 24);
MEMBER(mrc_ctl_ev_profile_attr, ev_fields_op.op, 64, 4);
MEMBER(mrc_ctl_ev_profile_attr, ev_fields_op.fields, 72, 8);
MEMBER(mrc_ctl_ev_profile_attr, ev_fields_op.field_count, 80, 4);
MEMBER(mrc_ctl_ev_profile_attr, vendor_cfg, 88, 128);

SIZE(mrc_ctl_cc_profile_attr, 152);
MEMBER(mrc_ctl_cc_profile_attr, profile_state, 0, 4);
MEMBER(mrc_ctl_cc_profile_attr, cur_profile_state, 4, 4);
MEMBER(mrc_ctl_cc_profile_attr, algorithm, 8, 8);
MEMBER(mrc_ctl_cc_profile_attr, cc_config, 16, 8);
MEMBER(mrc_ctl_cc_profile_attr, vendor_cfg, 24, 128);

SIZE(mrc_ctl_cc_nscc_cfg, 52);
MEMBER(mrc_ctl_cc_nscc_cfg, disable_qa, 0, 1);
MEMBER(mrc_ctl_cc_nscc_cfg, adjust_bytes_threshold, 4, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, adjust_period_threshold, 8, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, base_rtt, 12, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, eta, 16, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, fi, 20, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, fi_scale, 24, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, gamma, 28, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, max_md_jump, 32, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, max_cwnd, 36, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, qa_gate, 40, 1);
MEMBER(mrc_ctl_cc_nscc_cfg, qa_threshold, 44, 4);
MEMBER(mrc_ctl_cc_nscc_cfg, target_delay, 48, 4);

SIZE(mrc_ctl_ev_event, 56);
MEMBER(mrc_ctl_ev_event, profile_id, 0, 8);
MEMBER(mrc_ctl_ev_event, ev, 8, 33);
MEMBER(mrc_ctl_ev_event, drop_count, 44, 4);
MEMBER(mrc_ctl_ev_event, state, 48, 4);

SIZE(mrc_ctl_ep_req, 88);
MEMBER(mrc_ctl_ep_req, req_id, 0, 2);
MEMBER(mrc_ctl_ep_req, sgid, 8, 16);
MEMBER(mrc_ctl_ep_req, dgid, 24, 16);
MEMBER(mrc_ctl_ep_req, ev_fmt_mode, 40, 4);
MEMBER(mrc_ctl_ep_req, req_ev, 44, 33);
MEMBER(mrc_ctl_ep_req, op, 80, 4);
MEMBER(mrc_ctl_ep_req, op.port_status_update, 80, 4);
MEMBER(mrc_ctl_ep_req, op.port_status_update.port_status, 80, 4);

SIZE(mrc_ctl_ep_rsp, 12);
MEMBER(mrc_ctl_ep_rsp, req_id, 0, 2);
MEMBER(mrc_ctl_ep_rsp, port, 2, 1);
MEMBER(mrc_ctl_ep_rsp, rtt, 4, 4);
MEMBER(mrc_ctl_ep_rsp, adj_svc_time, 8, 1);

VALUE(MRC_PROTOCOL_VERSION_0, 0x0);
VALUE(MRC_PROTOCOL_VERSION_1, 0x1);
VALUE(MRC_DEVICE_CAP_TRIM_NACK, 0x1);
VALUE(MRC_DEVICE_CAP_DYNAMIC_MPR, 0x2);
VALUE(MRC_DEVICE_CAP_SVC_TIME, 0x4);
VALUE(MRC_QP_HINT_NUM_QPS_PER_PEER, 0x1);
VALUE(MRC_QP_HINT_NUM_SEND_PEERS, 0x2);
VALUE(MRC_QP_HINT_NUM_REMOTE_RECV_PEERS, 0x4);
VALUE(MRC_QP_HINT_VENDOR_CFG, 0x80000000);
VALUE(MRC_QP_MAX_WIMM, 0x1);
VALUE(MRC_QP_MAX_WIMM_DEST, 0x2);
VALUE(MRC_QP_MPR, 0x4);
VALUE(MRC_QP_MPR_DEST, 0x8);
VALUE(MRC_QP_TIMEOUT, 0x10);
VALUE(MRC_QP_EV_PROFILE_ID, 0x20);
VALUE(MRC_QP_CC_PROFILE_ID, 0x40);
VALUE(MRC_QP_HINT, 0x80);
VALUE(MRC_QP_RETRY_CNT, 0x100);
VALUE(MRC_QP_CAP, 0x200);
VALUE(MRC_QP_VENDOR_CFG, 0x80000000);
VALUE(MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED, 0x1);
VALUE(MRC_QP_CAP_DYNAMIC_MPR, 0x2);
VALUE(MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED, 0x4);
VALUE(MRC_CTL_PROTOCOL_VERSION_0, 0x0);
VALUE(MRC_CTL_PROTOCOL_VERSION_1, 0x1);
VALUE(MRC_CTL_PROFILE_INIT, 0x0);
VALUE(MRC_CTL_PROFILE_OFFLINE, 0x1);
VALUE(MRC_CTL_PROFILE_ONLINE, 0x2);
VALUE(MRC_CTL_OPT_CAP_EV_PROFILE_MODIFY_ONLINE, 0x1);
VALUE(MRC_CTL_OPT_CAP_CC_PROFILE_MODIFY_ONLINE, 0x2);
VALUE(MRC_CTL_OPT_CAP_EV_EVENT, 0x4);
VALUE(MRC_CTL_OPT_CAP_EV_EXPLICIT_RANGE, 0x8);
VALUE(MRC_CTL_OPT_CAP_EV_EVENT_PRECISE_DROP_CNT, 0x10);
VALUE(MRC_CTL_OPT_CAP_EP_OP_EV_PROBE, 0x20);
VALUE(MRC_CTL_PORT_ADMIN_DISABLED, 0x0);
VALUE(MRC_CTL_PORT_ADMIN_ENABLED, 0x1);
VALUE(MRC_CTL_PORT_ADMIN_STATE, 0x1);
VALUE(MRC_CTL_EV_FMT_MODE_STEV, 0x1);
VALUE(MRC_CTL_EV_FMT_MODE_SRV6, 0x2);
VALUE(MRC_CTL_EV_FMT_MODE_UDP, 0x4);
VALUE(MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, 0x0);
VALUE(MRC_CTL_EV_FMT_OP_QUERY_FIELDS, 0x1);
VALUE(MRC_CTL_EV_FMT_PROFILE_STATE, 0x1);
VALUE(MRC_CTL_EV_FMT_PROFILE_CUR_STATE, 0x2);
VALUE(MRC_CTL_EV_FMT_PROFILE_MODE, 0x4);
VALUE(MRC_CTL_EV_FMT_PROFILE_OP, 0x8);
VALUE(MRC_CTL_EV_FMT_VENDOR_CFG, 0x80000000);
VALUE(MRC_CTL_EV_GOOD, 0x1);
VALUE(MRC_CTL_EV_ASSUMED_BAD, 0x2);
VALUE(MRC_CTL_EV_DENIED, 0x4);
VALUE(MRC_CTL_EV_UNKNOWN, 0x80000000);
VALUE(MRC_CTL_EV_MODE_AUTO, 0x1);
VALUE(MRC_CTL_EV_MODE_EXP, 0x2);
VALUE(MRC_CTL_EV_MODE_GEN, 0x4);
VALUE(MRC_CTL_EV_OP_REPLACE_EV, 0x0);
VALUE(MRC_CTL_EV_OP_MODIFY_EV_STATE, 0x1);
VALUE(MRC_CTL_EV_OP_QUERY_EV_STATE, 0x2);
VALUE(MRC_CTL_EV_OP_QUERY_EV_ARRAY, 0x3);
VALUE(MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS, 0x0);
VALUE(MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS, 0x1);
VALUE(MRC_CTL_EV_PROFILE_STATE, 0x1);
VALUE(MRC_CTL_EV_PROFILE_CUR_STATE, 0x2);
VALUE(MRC_CTL_EV_PROFILE_MODE, 0x4);
VALUE(MRC_CTL_EV_PROFILE_FMT_ID, 0x8);
VALUE(MRC_CTL_EV_PROFILE_COUNT, 0x10);
VALUE(MRC_CTL_EV_PROFILE_MIN_ACTIVE, 0x20);
VALUE(MRC_CTL_EV_PROFILE_EVENT_MASK, 0x40);
VALUE(MRC_CTL_EV_PROFILE_EV_OP, 0x80);
VALUE(MRC_CTL_EV_PROFILE_EV_FIELDS_OP, 0x100);
VALUE(MRC_CTL_EV_PROFILE_VENDOR_CFG, 0x80000000);
VALUE(MRC_CTL_EV_OP_F_ALL_COPIES, 0x1);
VALUE(MRC_CTL_CC_PROFILE_STATE, 0x1);
VALUE(MRC_CTL_CC_PROFILE_CUR_STATE, 0x2);
VALUE(MRC_CTL_CC_PROFILE_ALGORITHM, 0x4);
VALUE(MRC_CTL_CC_PROFILE_CONFIG, 0x8);
VALUE(MRC_CTL_CC_PROFILE_VENDOR_CFG, 0x80000000);
VALUE(MRC_CTL_EP_OP_EV_PROBE, 0x0);
VALUE(MRC_CTL_EP_OP_PORT_STATUS_UPDATE, 0x1);
VALUE(MRC_MAX_VENDOR_CFG_SIZE, 0x80);
VALUE(MRC_CTL_MAX_VENDOR_CFG_SIZE, 0x80);
VALUE(MRC_CTL_EV_MAX_BYTES, 0x20);
VALUE(MRC_API_CURRENT_VERSION, 0x1000001);
VALUE(MRC_API_LAST_SUPPORTED_VERSION, 0x0);
VALUE(MRC_API_VER_LATEST, 0xffffffff);
VALUE(MRC_VENDOR_API_CURRENT_VERSION, 0x1000000);
VALUE(MRC_VENDOR_API_LAST_SUPPORTED_VERSION, 0x0);
VALUE(MRC_CTL_API_CURRENT_VERSION, 0x1000001);
VALUE(MRC_CTL_API_LAST_SUPPORTED_VERSION, 0x0);
VALUE(MRC_CTL_API_VER_LATEST, 0xffffffff);
VALUE(MRC_CTL_VENDOR_API_CURRENT_VERSION, 0x1000000);
VALUE(MRC_CTL_VENDOR_API_LAST_SUPPORTED_VERSION, 0x0);

FUNCTION(mrc_query_device_ex, int, struct ibv_context*, struct mrc_context*, struct mrc_device_attr*, int*);
FUNCTION(mrc_query_device, int, struct ibv_context*, struct mrc_device_attr*, int*);
FUNCTION(mrc_query_version, void, uint32_t*, uint32_t*, uint32_t*, uint32_t*);
FUNCTION(mrc_create_context, struct mrc_context*, struct ibv_context*, struct mrc_context_attr*);
FUNCTION(mrc_destroy_context, int, struct mrc_context*);
FUNCTION(mrc_create_comp_channel, int, struct mrc_context*, struct mrc_comp_channel**);
FUNCTION(mrc_get_comp_channel_fd, int, struct mrc_comp_channel*, int*);
FUNCTION(mrc_destroy_comp_channel, int, struct mrc_comp_channel*);
FUNCTION(mrc_create_cq, struct mrc_cq*, struct mrc_context*, int, void*, struct mrc_comp_channel*, int);
FUNCTION(mrc_poll_cq, int, struct mrc_cq*, int, struct ibv_wc*);
FUNCTION(mrc_destroy_cq, int, struct mrc_cq*);
FUNCTION(mrc_create_qp_hint, struct mrc_qp_hint*, struct mrc_context*, struct mrc_qp_hint_init_attr*);
FUNCTION(mrc_destroy_qp_hint, int, struct mrc_qp_hint*);
FUNCTION(mrc_query_qp_hint, int, struct mrc_qp_hint*, struct mrc_qp_hint_attr*, int);
FUNCTION(mrc_modify_qp_hint, int, struct mrc_qp_hint*, struct mrc_qp_hint_attr*, int);
FUNCTION(mrc_create_qp, struct mrc_qp*, struct mrc_context*, struct mrc_qp_init_attr*);
FUNCTION(mrc_destroy_qp, int, struct mrc_qp*);
FUNCTION(mrc_query_qp, int, struct mrc_qp*, struct ibv_qp_attr*, int, struct mrc_qp_attr*, int,
         struct mrc_qp_init_attr*);
FUNCTION(mrc_modify_qp, int, struct mrc_qp*, struct ibv_qp_attr*, int, struct mrc_qp_attr*, int);
FUNCTION(mrc_get_qpn, int, struct mrc_qp*, uint32_t*);
FUNCTION(mrc_post_recv, int, struct mrc_qp*, struct ibv_recv_wr*, struct ibv_recv_wr**);
FUNCTION(mrc_post_send, int, struct mrc_qp*, struct ibv_send_wr*, struct ibv_send_wr**);
FUNCTION(mrc_get_async_event, int, struct mrc_context*, struct mrc_async_event*);
FUNCTION(mrc_ack_async_event, void, struct mrc_async_event*);
FUNCTION(mrc_req_notify_cq, int, struct mrc_cq*, int);
FUNCTION(mrc_get_cq_event, int, struct mrc_comp_channel*, struct mrc_cq**, void**);
FUNCTION(mrc_ack_cq_events, void, struct mrc_cq*, unsigned int);
FUNCTION(mrc_ctl_query_device_ex, int, struct ibv_context*, struct mrc_context*, struct mrc_ctl_device_attr*,
         int*);
FUNCTION(mrc_ctl_query_device, int, struct ibv_context*, struct mrc_ctl_device_attr*);
FUNCTION(mrc_ctl_query_version, void, uint32_t*, uint32_t*, uint32_t*, uint32_t*);
FUNCTION(mrc_ctl_query_port, int, struct mrc_context*, uint8_t, struct mrc_ctl_port_attr*, int);
FUNCTION(mrc_ctl_modify_port, int, struct mrc_context*, uint8_t, struct mrc_ctl_port_attr*, int);
FUNCTION(mrc_ctl_modify_ev_fmt_profile, int, struct mrc_context*, uint64_t,
         struct mrc_ctl_ev_fmt_profile_attr*, int);
FUNCTION(mrc_ctl_query_ev_fmt_profile, int, struct mrc_context*, uint64_t,
         struct mrc_ctl_ev_fmt_profile_attr*, int);
FUNCTION(mrc_ctl_modify_ev_profile, int, struct mrc_context*, uint64_t, struct mrc_ctl_ev_profile_attr*, int);
FUNCTION(mrc_ctl_query_ev_profile, int, struct mrc_context*, uint64_t, struct mrc_ctl_ev_profile_attr*, int);
FUNCTION(mrc_ctl_modify_cc_profile, int, struct mrc_context*, uint64_t, struct mrc_ctl_cc_profile_attr*, int);
FUNCTION(mrc_ctl_query_cc_profile, int, struct mrc_context*, uint64_t, struct mrc_ctl_cc_profile_attr*, int);
FUNCTION(mrc_ctl_create_ev_event_cq, struct mrc_cq*, struct mrc_context*, int, void*,
         struct mrc_comp_channel*, int);
FUNCTION(mrc_ctl_poll_ev_event, int, struct mrc_cq*, int, struct mrc_ctl_ev_event*);
FUNCTION(mrc_ctl_ep_batch_send_wait, int, struct mrc_context*, uint8_t, enum mrc_ctl_ep_op_type,
         struct mrc_ctl_ep_req*, int, uint32_t, struct mrc_ctl_ep_rsp*, int*);

/* The earlier name, and a constant that only an expression can use. */
#ifdef SOFTMRC_MRC_H /* so that the rest can be checked against any other mrc.h */
SIZE(mrc_attr, 20);
#endif
_Static_assert(sizeof MRC_CTL_EV_UNPOPULATED == 33, "MRC_CTL_EV_UNPOPULATED");

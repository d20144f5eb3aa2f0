#include "api/verbs/queue_pair.hpp"

#include <fmt/core.h>

#include <bit>

#include "api/verbs/hint.hpp"
#include "api/verbs/limits.hpp"
#include "base/core/random.hpp"

namespace mrc::verbs {
namespace {

// Until the first acknowledgement has measured it.
constexpr Duration kFirstRoundTrip = 100us;
// What hardware grants without being asked, and programs have come to count on.
constexpr uint32_t kLeastInline = 64;

QpSetup checked(QpSetup setup, const Scope& scope) {
  constexpr uint64_t kWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  if ((setup.operations & ~kWrites) != 0)
    refuse_operation(std::countr_zero(setup.operations & ~kWrites));  // a flag is 1 << opcode
  require(setup.domain.handle()->context == scope.device() &&
              setup.send_cq.scope().device() == scope.device() &&
              setup.receive_cq.scope().device() == scope.device(),
          "the protection domain and the completion queues must be of the QP's context");
  ibv_qp_cap& capacity = setup.capacity;
  if (std::max(capacity.max_send_wr, capacity.max_recv_wr) > kMaxWorkRequests ||
      std::max(capacity.max_send_sge, capacity.max_recv_sge) > kMaxSge ||
      capacity.max_inline_data > kMaxInline) {
    throw Refusal(EINVAL, fmt::format("a queue takes at most {} requests, of {} pieces or {} bytes inline",
                                      kMaxWorkRequests, kMaxSge, kMaxInline));
  }
  capacity.max_send_sge = std::max(capacity.max_send_sge, 1U);
  capacity.max_recv_sge = std::max(capacity.max_recv_sge, 1U);
  capacity.max_inline_data = std::max(capacity.max_inline_data, kLeastInline);
  return setup;
}

// Only what a peer's request did to this end is an event. Our own writes have their completions.
std::optional<std::pair<ibv_event_type, const char*>> responder_event(Status status) {
  switch (status) {
    case Status::local_protection_error:
      return {{IBV_EVENT_QP_ACCESS_ERR, "a peer's write had a wrong key, range, domain or access"}};
    case Status::local_operation_error:
      return {{IBV_EVENT_QP_REQ_ERR, "a peer's request was invalid; do both ends have the same path_mtu?"}};
    case Status::completion_overflow:
      return {{IBV_EVENT_QP_FATAL,
               "an immediate found no receive posted, and a QP of mrc_create_qp has no receiver-not-ready "
               "retry"}};
    default: return std::nullopt;
  }
}

}  // namespace

QueuePair::QueuePair(Scope& scope, const QpSetup& setup)
    : scope_(scope),
      adapter_(scope.adapter()),
      setup_(checked(setup, scope)),
      attributes_(setup.dialect, Adapter::Lock(adapter_)->link()) {
  const Adapter::Lock lock(adapter_);
  number_ = adapter_.add(*this);
  *handle() = {.context = scope.device(),
               .qp_context = setup.user_context,
               .pd = setup.domain.handle(),
               .send_cq = setup.send_cq.handle(),
               .recv_cq = setup.receive_cq.handle(),
               .handle = number_,
               .qp_num = number_,
               .state = IBV_QPS_RESET,
               .qp_type = IBV_QPT_RC};
  ++setup.send_cq.users;
  ++setup.receive_cq.users;
  ++setup.domain.members;
  ++scope.members;
}

void QueuePair::destroy() {
  {
    Adapter::Lock lock(adapter_);
    withdraw(lock);
  }
  scope_.events().retire(receipts_);
  --scope_.members;
  delete this;
}

void QueuePair::withdraw(Adapter::Lock& lock) {
  reset(lock);
  adapter_.queue_pairs().erase(number_);
  --setup_.send_cq.users;
  --setup_.receive_cq.users;
  --setup_.domain.members;
}

QpAttributes QueuePair::attributes() {
  const Adapter::Lock lock(adapter_);
  QpAttributes now = attributes_;
  handle()->state = now.verbs.cur_qp_state = now.state();
  now.verbs.cap = setup_.capacity;
  return now;
}

void QueuePair::modify(const QpChange& change) {
  // Profiles are held through files, which the datapath must not wait for.
  std::optional<device::ProfileLease> lease;
  if ((change.mrc_mask & (MRC_QP_EV_PROFILE_ID | MRC_QP_CC_PROFILE_ID)) != 0) {
    const Uninterrupted uninterrupted;
    const auto ids = attributes().after(change, adapter_.ports()).mrc.profile;
    lease = device::lease_profiles(adapter_.start(), ids.ev_profile_id, ids.cc_profile_id);
  }
  Adapter::Lock lock(adapter_);
  const ibv_qp_state from = attributes_.state();
  const QpAttributes next = attributes_.after(change, adapter_.ports());
  require(next.mrc.qp_hint == nullptr || &next.mrc.qp_hint->context.scope == &scope_,
          "the hint is of another context");
  if (next.state() == IBV_QPS_RTR) connect(lock, next);
  if (next.state() == IBV_QPS_RTS && from == IBV_QPS_RTR) {
    engine::QpConfig config = lock->nic().find_qp(number_)->config();
    next.configure(config);
    lock->nic().configure_sending(config);
  }
  if (next.state() == IBV_QPS_RTS) lock->nic().set_min_rnr_timer(number_, next.verbs.min_rnr_timer);
  if (lease) lease_ = *lease;
  use_hint(next.mrc.qp_hint);
  attributes_ = next;
  handle()->state = next.state();
  if (next.state() == IBV_QPS_RESET) reset(lock);
  if (next.state() == IBV_QPS_ERR) fail(*lock, Status::flushed);
}

void QueuePair::use_hint(mrc_qp_hint* hint) const {
  if (hint != nullptr) ++hint->users;
  if (attributes_.mrc.qp_hint != nullptr) --attributes_.mrc.qp_hint->users;
}

void QueuePair::connect(Adapter::Lock& lock, const QpAttributes& next) {
  const ibv_gid& gid = next.verbs.ah_attr.grh.dgid;
  const uint16_t udp_port = device::udp_port_of_slot(next.verbs.dest_qp_num >> device::kSlotShift);
  const uint64_t identity = mix(mix(mix(gid.global.subnet_prefix) ^ gid.global.interface_id) ^ udp_port) | 1;
  const uint64_t window = std::clamp<uint64_t>(lock->link().room().bytes, 1, INT32_MAX);
  engine::QpConfig config{
      .qpn = number_,
      .peer = lock->peers().acquire(identity, adapter_.peer_addresses().of(address_of(gid), udp_port)),
      .domain = next.takes_remote_writes() ? setup_.domain.number() : 0,  // no region is in domain 0
      .send_queue = setup_.capacity.max_send_wr,
      .receive_queue = setup_.capacity.max_recv_wr,
      .encrypted = adapter_.ports().encrypts(),
      .congestion = {.base_rtt = kFirstRoundTrip, .max_window = static_cast<uint32_t>(window)}};
  next.configure(config);
  try {
    device::apply_profiles(*lock, lease_, config);
    lock->nic().create_qp(monotonic_now(), config);
  } catch (const std::exception&) {
    lock->peers().release(config.peer);
    throw;
  }
  if (config.encrypted) lock->key_agreement().add(monotonic_now(), number_);
  for (uint32_t at = 0; at < receives_.size(); ++at) lock->nic().post_receive(number_, receives_[at]);
}

void QueuePair::reset(Adapter::Lock& lock) {
  if (const engine::Qp* qp = lock->nic().find_qp(number_)) {
    lock.send_all();
    lock.deliver();
    lock->key_agreement().remove(number_);
    lock->peers().release(qp->config().peer);
    lock->nic().destroy_qp(number_);
  }
  while (!writes_.empty()) take_oldest_write();
  receives_.release();
  setup_.send_cq.forget(*this);
  setup_.receive_cq.forget(*this);
  used_send_slots_ = used_receive_slots_ = unreported_writes_ = 0;
  halted_ = false;
  lease_ = {};
  use_hint(nullptr);
  attributes_ = QpAttributes(setup_.dialect, lock->link());
}

// If the engine has a QP, its flushed requests and then its failure come back as completions.
void QueuePair::fail(device::Datapath& datapath, Status status) {
  attributes_.verbs.qp_state = IBV_QPS_ERR;
  if (datapath.nic().find_qp(number_) != nullptr) return datapath.nic().fail_qp(number_, status);
  flush(datapath);
}

void QueuePair::on_failure(device::Datapath& datapath) {
  attributes_.verbs.qp_state = IBV_QPS_ERR;
  flush(datapath);
  const engine::Qp& qp = *datapath.nic().find_qp(number_);
  const std::string peer = datapath.peers()[qp.config().peer].addresses.front().text();
  if (const auto event = responder_event(qp.responder().failure())) {
    scope_.events().push({{.qp = handle()}, event->first}, &receipts_);
    explain("a QP has failed", fmt::format("{} (from {})", event->second, peer));
  } else if (qp.failure() == Status::retry_exceeded || qp.failure() == Status::rnr_retry_exceeded) {
    explain("a QP has failed", fmt::format("{} (to {})", describe(qp.failure()), peer));
  }
}

// A write from the region fails in its turn, so that those before it can still succeed.
void QueuePair::on_region_withdrawn(Adapter::Lock& lock, MemoryRegion& region) {
  for (uint32_t at = 0; at < writes_.size(); ++at) {
    Write& write = writes_[at];
    if (write.source != &region) continue;
    write.source = nullptr;
    --region.readers;
    if (at < writes_.size() - unstarted_writes_) {
      lock->nic().withdraw_source(number_, at);
    } else {
      write.fault = IBV_WC_LOC_PROT_ERR;
    }
  }
}

}  // namespace mrc::verbs

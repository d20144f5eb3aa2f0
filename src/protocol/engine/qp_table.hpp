#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "protocol/engine/qp.hpp"

namespace mrc::engine {

// A NIC's QPs by number.
class QpTable {
 public:
  Qp* find(uint32_t qpn) const {
    Qp* qp = buckets_[bucket(qpn)].get();
    while (qp != nullptr && qp->config().qpn != qpn) qp = qp->next_in_bucket.get();
    return qp;
  }

  void add(std::unique_ptr<Qp> qp) {
    if (++size_ > buckets_.size()) grow();
    link(std::move(qp));
  }

  void remove(const Qp& qp) {
    std::unique_ptr<Qp>* owner = &buckets_[bucket(qp.config().qpn)];
    while (owner->get() != &qp) owner = &(*owner)->next_in_bucket;
    *owner = std::move((*owner)->next_in_bucket);
    --size_;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::unique_ptr<Qp>& first : buckets_) {
      for (Qp* qp = first.get(); qp != nullptr; qp = qp->next_in_bucket.get()) visit(*qp);
    }
  }

 private:
  // Spreads numbers with any stride, such as one QP of each peer's block.
  size_t bucket(uint32_t qpn) const { return uint64_t{qpn * 0x9e3779b1U} * buckets_.size() >> 32; }

  void link(std::unique_ptr<Qp> qp) {
    std::unique_ptr<Qp>& first = buckets_[bucket(qp->config().qpn)];
    qp->next_in_bucket = std::move(first);
    first = std::move(qp);
  }

  void grow() {
    auto old = std::exchange(buckets_, std::vector<std::unique_ptr<Qp>>(2 * buckets_.size()));
    for (std::unique_ptr<Qp>& chain : old) {
      while (chain) {
        std::unique_ptr<Qp> qp = std::exchange(chain, std::move(chain->next_in_bucket));
        link(std::move(qp));
      }
    }
  }

  std::vector<std::unique_ptr<Qp>> buckets_ = std::vector<std::unique_ptr<Qp>>(2);
  size_t size_ = 0;
};

}  // namespace mrc::engine

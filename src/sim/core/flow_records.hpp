#pragma once

#include <algorithm>
#include <vector>

#include "sim/results/results.hpp"

namespace mrc::sim {

// The records of the flows that have an end on this process. A flow's receiver writes its `bytes`, and its
// sender the rest.
class FlowRecords {
 public:
  void reserve(size_t count) { records_.reserve(count); }
  // In rising order.
  void add(uint32_t flow, const results::Flow& record) {
    if (flow != records_.size()) later_numbers_.push_back(flow);
    records_.push_back(record);
  }

  results::Flow& operator[](uint32_t flow) { return records_[position_of(flow)]; }
  const results::Flow& operator[](uint32_t flow) const { return records_[position_of(flow)]; }

  // Calls visit(flow, record).
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint32_t at = 0; at < records_.size(); ++at)
      visit(at < unbroken() ? at : later_numbers_[at - unbroken()], records_[at]);
  }

  // The list of all the run's flows, with blanks for those that are not here.
  std::vector<results::Flow> spread_out(uint32_t count) && {
    if (records_.size() == count) return std::move(records_);
    std::vector<results::Flow> all(count);
    for_each([&](uint32_t flow, const results::Flow& record) { all[flow] = record; });
    *this = {};
    return all;
  }

 private:
  size_t unbroken() const { return records_.size() - later_numbers_.size(); }
  size_t position_of(uint32_t flow) const {
    if (flow < unbroken()) return flow;
    return unbroken() +
           (std::lower_bound(later_numbers_.begin(), later_numbers_.end(), flow) - later_numbers_.begin());
  }

  std::vector<results::Flow> records_;
  std::vector<uint32_t> later_numbers_;  // of the records after the first flow that is not here
};

}  // namespace mrc::sim

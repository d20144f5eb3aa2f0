#include "sim/scenario/patterns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/scenario/nic_list.hpp"
#include "sim/scenario/scenario.hpp"
#include "sim/scenario/values.hpp"

namespace mrc::scenario {
namespace {

using NicList = std::vector<uint32_t>;

bool is_on(const Setting& table, std::string_view key) {
  const auto setting = table.find(key);
  return setting && setting->boolean();
}

[[noreturn]] void refuse_loop(const Setting& setting, uint32_t nic) {
  setting.fail(fmt::format("nic{} would send to itself; give each flow two different NICs", nic));
}

std::vector<Flow> paired_up(const NicList& from, const NicList& to) {
  std::vector<Flow> flows(std::max(from.size(), to.size()));
  for (size_t at = 0; at < flows.size(); ++at) flows[at] = {from[at % from.size()], to[at % to.size()]};
  return flows;
}

// NICs that may not send to each other: those of a leaf, or each by itself.
class Neighbours {
 public:
  explicit Neighbours(uint32_t size) : size_(size) {}
  uint32_t group_of(uint32_t nic) const { return nic / size_; }

  // A matching exists unless a group holds more than half of all the ends.
  std::optional<uint32_t> crowded_group(const NicList& from, const NicList& to) const {
    NicList groups = from;
    groups.insert(groups.end(), to.begin(), to.end());
    for (uint32_t& nic : groups) nic = group_of(nic);
    const auto middle = groups.begin() + std::ssize(from);  // such a group reaches it
    std::nth_element(groups.begin(), middle, groups.end());
    if (std::count(groups.begin(), groups.end(), *middle) > std::ssize(from)) return *middle;
    return std::nullopt;
  }

  // Shuffles, and then trades each receiver within its sender's group with a flow that avoids that group.
  void match(const NicList& from, NicList& to, Random& random) const {
    const auto count = static_cast<uint32_t>(to.size());
    shuffle(to, random);
    for (uint32_t at = 0; at < count; ++at) {
      const uint32_t group = group_of(from[at]);
      while (group_of(to[at]) == group) {
        const uint32_t other = random.below(count);
        if (group_of(from[other]) != group) std::swap(to[at], to[other]);
      }
    }
  }

 private:
  uint32_t size_;
};

// From the other leaves in turn, so that the receiver's link is the only bottleneck, and then from its own.
NicList pick_senders(uint32_t count, uint32_t receiver, const fabric::Topology& topology) {
  const uint32_t own_leaf = topology.leaf_of(receiver);
  NicList senders;
  const auto pick = [&](uint32_t leaf, uint32_t place) {
    const uint32_t nic = leaf * topology.nics_per_leaf() + place;
    if (nic < topology.nics() && nic != receiver && senders.size() < count) senders.push_back(nic);
  };
  for (uint32_t place = 0; place < topology.nics_per_leaf() && senders.size() < count; ++place) {
    for (uint32_t step = 1; step < topology.leaves(); ++step)
      pick((own_leaf + step) % topology.leaves(), place);
  }
  for (uint32_t place = 0; place < topology.nics_per_leaf(); ++place) pick(own_leaf, place);
  std::sort(senders.begin(), senders.end());
  return senders;
}

}  // namespace

std::vector<Flow> read_pair(const Setting& table, const fabric::Topology& topology) {
  const NicList from = read_nics(table, "from", topology);
  const NicList to = read_nics(table, "to", topology);
  if (from.size() != to.size() && from.size() != 1 && to.size() != 1) {
    table.get("to").fail(fmt::format(
        "{} senders cannot pair up with {} receivers; name as many of each, or just one on either side",
        from.size(), to.size()));
  }
  const bool both_ways = is_on(table, "both_ways");
  if (both_ways && std::max(from.size(), to.size()) > kMaxQps / 2)
    table.fail(fmt::format("these are more than the {} flows that a run can have; name fewer NICs", kMaxQps));
  std::vector<Flow> flows = paired_up(from, to);
  const auto is_loop = [](const Flow& flow) { return flow.from == flow.to; };
  if (const auto loop = std::find_if(flows.begin(), flows.end(), is_loop); loop != flows.end()) {
    const bool is_one_against_many = from.size() != to.size();
    if (!is_one_against_many || std::all_of(flows.begin(), flows.end(), is_loop))
      refuse_loop(table.get("to"), loop->from);
    std::erase_if(flows, is_loop);
  }
  if (both_ways) {
    for (size_t at = 0, count = flows.size(); at < count; ++at)
      flows.push_back({flows[at].to, flows[at].from});
  }
  return flows;
}

std::vector<Flow> read_permutation(const Setting& table, const fabric::Topology& topology, Random random) {
  const bool has_sides = table.find("from") || table.find("to");
  if (has_sides && table.find("nics")) table.get("nics").fail("give either nics, or from and to");
  if (has_sides && !(table.find("from") && table.find("to")))
    table.fail("a permutation needs both from and to, or neither; for one set of NICs, write nics");
  const NicList from = read_nic_set(table, has_sides ? "from" : "nics", topology);
  NicList to = has_sides ? read_nic_set(table, "to", topology) : from;
  if (from.size() != to.size()) {
    table.get("to").fail(fmt::format("{} senders cannot pair up with {} receivers; name as many of each",
                                     from.size(), to.size()));
  }
  if (from.size() == 1 && from == to) refuse_loop(table, from.front());

  const Neighbours neighbours{is_on(table, "cross_leaf") ? topology.nics_per_leaf() : 1};
  if (const auto leaf = neighbours.crowded_group(from, to)) {
    table.get("cross_leaf")
        .fail(fmt::format("leaf {} holds more than half of these NICs, so some flows must stay on it; "
                          "spread the NICs over more leaves",
                          *leaf));
  }
  neighbours.match(from, to, random);
  return paired_up(from, to);
}

std::vector<Flow> read_incast(const Setting& table, const fabric::Topology& topology) {
  const NicList to = table.find("to") ? read_nics(table, "to", topology) : NicList{0};
  if (to.size() > 1) table.get("to").fail("an incast has one receiver; write a table for each");
  NicList from;
  if (const auto senders = table.find("senders")) {
    if (table.find("from")) senders->fail("from says the same; give only one of them");
    from = pick_senders(senders->integer<uint32_t>(1, topology.nics() - 1), to.front(), topology);
  } else {
    from = read_nic_set(table, "from", topology);
    std::erase(from, to.front());
  }
  if (from.empty()) refuse_loop(table.find("from").value_or(table), to.front());

  std::vector<Flow> flows = paired_up(from, to);
  if (const auto stagger = table.find("stagger")) {
    const Duration step = read_time(*stagger);
    if (step > kLatestTime / flows.size())
      stagger->fail(fmt::format("{} senders would take more than the limit of 1h to start", flows.size()));
    for (size_t at = 0; at < flows.size(); ++at) flows[at].start = step * static_cast<int64_t>(at);
  }
  return flows;
}

}  // namespace mrc::scenario

#include "sim/scenario/dependencies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/core/suggest.hpp"

namespace mrc::scenario {
namespace {

// A table without a name goes by its pattern, which others may share.
class TrafficNames {
 public:
  TrafficNames(std::span<const Setting> tables, const std::vector<Traffic>& traffic) {
    for (uint32_t index = 0; index < tables.size(); ++index) {
      const auto name = tables[index].find("name");
      if (name && !tables_.emplace(traffic[index].name, Entry{index, true}).second)
        name->fail(fmt::format("an earlier table is also called {}; rename one", in_quotes(name->text())));
    }
    for (uint32_t index = 0; index < tables.size(); ++index) {
      Entry& entry = tables_.emplace(traffic[index].name, Entry{index}).first->second;
      entry.shared |= !entry.given && entry.index != index;
    }
  }

  uint32_t find(const Setting& setting) const {
    const std::string name = setting.text();
    const auto found = tables_.find(name);
    if (found == tables_.end()) {
      std::vector<std::string_view> known;
      known.reserve(tables_.size());
      for (const auto& [other, entry] : tables_) known.push_back(other);
      setting.fail(fmt::format("no traffic is called {}; {}", in_quotes(name), suggest(name, known)));
    }
    if (found->second.shared)
      setting.fail(fmt::format("several tables have the pattern {}; give them names", in_quotes(name)));
    return found->second.index;
  }

 private:
  struct Entry {
    uint32_t index = 0;
    bool given = false;
    bool shared = false;
  };

  std::map<std::string_view, Entry> tables_;
};

// The tables of some cycle, each waiting for the next, or none.
std::vector<uint32_t> find_waiting_cycle(const std::vector<Traffic>& traffic) {
  std::vector<size_t> followed(traffic.size());
  std::vector<bool> on_path(traffic.size());
  for (uint32_t root = 0; root < traffic.size(); ++root) {
    std::vector<uint32_t> path{root};
    while (!path.empty()) {
      const uint32_t last = path.back();
      on_path[last] = followed[last] < traffic[last].after.size();
      if (!on_path[last]) {
        path.pop_back();
        continue;
      }
      const uint32_t next = traffic[last].after[followed[last]++];
      if (on_path[next]) return {std::find(path.begin(), path.end(), next), path.end()};
      path.push_back(next);
    }
  }
  return {};
}

void refuse_waiting_cycle(std::span<const Setting> tables, const std::vector<Traffic>& traffic) {
  constexpr size_t kNamed = 8;
  const std::vector<uint32_t> cycle = find_waiting_cycle(traffic);
  if (cycle.empty()) return;
  std::string chain;
  for (size_t at = 0; at < std::min(cycle.size(), kNamed); ++at)
    chain += in_quotes(traffic[cycle[at]].name) + " after ";
  if (cycle.size() > kNamed) chain += fmt::format("{} more after ", cycle.size() - kNamed);
  tables[cycle.front()].get("after").fail(
      fmt::format("this cycle can never start: {}{}; remove one of its waits", chain,
                  in_quotes(traffic[cycle.front()].name)));
}

}  // namespace

void read_dependencies(std::span<const Setting> tables, std::vector<Traffic>& traffic) {
  const TrafficNames names{tables, traffic};
  std::vector<bool> known_to_end(traffic.size());
  for (uint32_t index = 0; index < tables.size(); ++index) {
    std::vector<uint32_t>& after = traffic[index].after;
    for (const Setting& name : tables[index].all("after")) {
      const uint32_t earlier = after.emplace_back(names.find(name));
      const auto* flows = std::get_if<Flows>(&traffic[earlier].work);
      if (flows == nullptr || !std::holds_alternative<Flows>(traffic[index].work))
        name.fail("only pair, permutation, incast and flows can wait or be waited for; use start");
      if (!known_to_end[earlier] && is_endless(*flows))
        name.fail(fmt::format("{} never ends; give it a size", in_quotes(name.text())));
      known_to_end[earlier] = true;
    }
    std::sort(after.begin(), after.end());
    after.erase(std::unique(after.begin(), after.end()), after.end());
    for (const uint32_t earlier : after) traffic[earlier].followers.push_back(index);
  }
  refuse_waiting_cycle(tables, traffic);
}

}  // namespace mrc::scenario

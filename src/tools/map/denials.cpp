#include "tools/map/denials.hpp"

#include <fmt/core.h>

#include <set>

#include "device/control/controller.hpp"
#include "fabric/mapper/denylist.hpp"
#include "fabric/mapper/findings.hpp"
#include "tools/ctl/drains.hpp"

namespace mrc::map {
namespace {

constexpr control::Drain::Author kMapper = control::Drain::Author::mapper;

control::Store store_of(const Site& site, const Attachment& attachment) {
  return control::Store(attachment.routes.ports.front().address, site.state_root);
}

}  // namespace

Denials::Denials(const Site& site, Say say) : site_(site), say_(std::move(say)) {
  for (const auto& attachment : site.attachments) {
    const control::Store store = store_of(site, *attachment);
    store.require_permission();
    for (const control::Drain& drain : store.read().drains) {
      if (drain.author == kMapper) inherited_.insert(drain.name);
    }
  }
  asked_ = denied_ = inherited_;
}

bool Denials::is_stale(const std::string& entry, const mapper::Mapper& mapper) const {
  try {
    return mapper.vouches_for(fabric::parse_element(entry, site_.fabric.topology));
  } catch (const BadInput&) {
    return true;  // the fabric has no such part any more
  }
}

void Denials::update(const mapper::Mapper& mapper) {
  const std::vector<mapper::Suspect> wanted = mapper::worth_denying(mapper.suspects());
  // An entry that this run would make too becomes its own, and is lifted by its rules.
  for (const mapper::Suspect& suspect : wanted) inherited_.erase(to_string(suspect.where));
  std::erase_if(inherited_, [&](const std::string& entry) { return is_stale(entry, mapper); });
  std::set<std::string> asked = inherited_;
  for (const mapper::Suspect& suspect : wanted) asked.insert(to_string(suspect.where));
  if (std::exchange(asked_, asked) == asked) return;

  std::set<std::string> denied = inherited_;
  std::set<std::string> remarks;
  for (const auto& attachment : site_.attachments) {
    const control::Store store = store_of(site_, *attachment);
    const control::Uptake uptake = change_device(store, [&](control::State& state) {
      std::erase_if(state.drains, [&](const control::Drain& drain) {
        return drain.author == kMapper && !inherited_.contains(drain.name);
      });
      for (const mapper::Suspect& suspect : wanted) {
        try {
          state.drain(
              ctl::plan_drain(site_.fabric, suspect.where, store.device(), kMapper, condition_of(suspect)));
          denied.insert(to_string(suspect.where));
        } catch (const Error& error) {
          remarks.insert(fmt::format("{} cannot be denied: {}", to_string(suspect.where), error.what()));
        }
      }
    });
    remarks.insert(uptake.warnings.begin(), uptake.warnings.end());
  }
  for (const std::string& name : denied) {
    if (!denied_.contains(name)) say_("denied " + name);
  }
  for (const std::string& name : denied_) {
    if (!denied.contains(name)) say_("lifted " + name);
  }
  for (const std::string& remark : remarks) say_(remark);
  denied_ = std::move(denied);
}

}  // namespace mrc::map

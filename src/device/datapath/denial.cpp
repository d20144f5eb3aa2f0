#include "device/datapath/denial.hpp"

namespace mrc::device {

std::vector<std::string> deny_drained(const std::vector<control::Drain>& drains, const Link& link,
                                      const Peer& peer, engine::PortMask open_planes,
                                      engine::DeniedEvs& denied) {
  using Author = control::Drain::Author;
  const engine::EvProfile& profile = *denied.profile;
  std::vector<Ipv6Bytes> destinations;
  for (unsigned ev = 0; !drains.empty() && link.uses_srv6() && ev < profile.size(); ++ev)
    destinations.push_back(link.outer_destination(peer, profile, ev));

  unsigned left = count_allowed(denied, open_planes);
  const auto obey = [&](const control::Drain& drain) {
    std::vector<unsigned> taken;
    for (const control::PathRule& rule : drain.rules) {
      if ((open_planes & engine::port_bit(rule.plane)) == 0) continue;
      for (unsigned ev = profile.first_on(rule.plane); ev < profile.first_on(rule.plane + 1); ++ev) {
        const Ipv6Bytes* const destination = destinations.empty() ? nullptr : &destinations[ev];
        if (denied.evs[ev] || !rule.matches(rule.plane, peer.ips.front(), destination)) continue;
        denied.evs[ev] = true;
        taken.push_back(ev);
      }
    }
    if (taken.empty() || taken.size() < left) {
      left -= static_cast<unsigned>(taken.size());
      return true;
    }
    for (const unsigned ev : taken) denied.evs[ev] = false;
    return false;
  };

  std::vector<std::string> passed_over;
  for (const Author author : {Author::administrator, Author::mapper}) {
    for (const control::Drain& drain : drains) {
      if (drain.author == author && !obey(drain)) passed_over.push_back(drain.name);
    }
  }
  return passed_over;
}

unsigned count_allowed(const engine::DeniedEvs& denied, engine::PortMask planes) {
  unsigned count = 0;
  for (unsigned ev = 0; ev < denied.profile->size(); ++ev)
    count += !denied.evs[ev] && (planes & engine::port_bit(denied.profile->plane(ev))) != 0 ? 1 : 0;
  return count;
}

}  // namespace mrc::device

#include "protocol/engine/paths/shared_fate.hpp"

#include "base/core/random.hpp"

namespace mrc::engine {
namespace {

uint64_t plane_element(unsigned plane) { return mix(plane + 1); }
uint64_t peer_element(PeerId peer, unsigned plane) { return mix(plane_element(plane) + peer); }

// Calls visit(element, what follows it) for each start of the route. What follows a whole route is
// the EV that took it. The first hop alone is left out: every route of the plane crosses it, so it
// is judged as the plane.
template <class Visit>
void for_each_route_element(const QpConfig& qp, unsigned ev, Visit visit) {
  if (qp.profile().format() != EvFormat::srv6) return;
  const Ipv6Bytes address = qp.profile().destination(ev, qp.paths.route);
  const auto usid = [&](size_t at) -> uint32_t {
    return at < address.size() ? address[at] << 8 | address[at + 1] : 0;
  };
  size_t at = qp.paths.locator_bytes;
  uint64_t element = mix(~plane_element(qp.profile().plane(ev)) + usid(at));
  for (at += 2; usid(at) != 0; at += 2) {
    element = mix(element + usid(at));
    visit(element, usid(at + 2) != 0 ? usid(at + 2) : qp.qpn << 16 | ev);
  }
}

}  // namespace

void SharedFate::on_loss(const QpConfig& qp, unsigned ev) {
  for_each_route_element(qp, ev, [&](uint64_t element, uint32_t next) { suspect(element, next, false); });
}

void SharedFate::on_plane_lost(PeerId peer, unsigned plane) {
  on_plane_reported_down(peer, plane);
  suspect(plane_element(plane), peer, false);
}

void SharedFate::on_plane_reported_down(PeerId peer, unsigned plane) {
  suspect(peer_element(peer, plane), peer, true);
}

[[gnu::noinline]] void SharedFate::clear_path(const QpConfig& qp, unsigned ev) {
  const unsigned plane = qp.profile().plane(ev);
  clear(peer_element(qp.peer, plane));
  clear(plane_element(plane));
  for_each_route_element(qp, ev, [&](uint64_t element, uint32_t /*next*/) { clear(element); });
}

bool SharedFate::plane_has_failed(PeerId peer, unsigned plane) const {
  return has_failed(peer_element(peer, plane)) || has_failed(plane_element(plane));
}

bool SharedFate::route_has_failed(const QpConfig& qp, unsigned ev) const {
  bool found = false;
  for_each_route_element(qp, ev,
                         [&](uint64_t element, uint32_t /*next*/) { found = found || has_failed(element); });
  return found;
}

void SharedFate::suspect(uint64_t element, uint32_t next_hop, bool certain) {
  if (!table_) table_ = std::make_unique<Table>();
  Entry& found = entry(element);
  if (found.element != element) {
    if (found.failed && !certain) return;
    if (found.element == 0) ++entries_;
    found = {.element = element, .next_hop = next_hop};
  }
  if (!found.failed && (certain || found.next_hop != next_hop)) {
    found.failed = true;
    ++epoch_;
  }
}

void SharedFate::clear(uint64_t element) {
  if (entry(element).element != element) return;
  entry(element) = {};
  --entries_;
}

bool SharedFate::has_failed(uint64_t element) const {
  return entries_ != 0 && entry(element).element == element && entry(element).failed;
}

}  // namespace mrc::engine

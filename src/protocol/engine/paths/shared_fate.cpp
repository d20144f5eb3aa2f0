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
  for_each_route_element(qp, ev, [&](uint64_t element, uint32_t next) { accuse(element, next, false); });
}

void SharedFate::on_plane_lost(PeerId peer, unsigned plane) {
  on_plane_reported_down(peer, plane);
  accuse(plane_element(plane), peer, false);
}

void SharedFate::on_plane_reported_down(PeerId peer, unsigned plane) {
  accuse(peer_element(peer, plane), peer, true);
}

[[gnu::noinline]] void SharedFate::acquit_path(const QpConfig& qp, unsigned ev) {
  const unsigned plane = qp.profile().plane(ev);
  acquit(peer_element(qp.peer, plane));
  acquit(plane_element(plane));
  for_each_route_element(qp, ev, [&](uint64_t element, uint32_t /*next*/) { acquit(element); });
}

bool SharedFate::condemns_plane(PeerId peer, unsigned plane) const {
  return condemns(peer_element(peer, plane)) || condemns(plane_element(plane));
}

bool SharedFate::condemns_route(const QpConfig& qp, unsigned ev) const {
  bool found = false;
  for_each_route_element(qp, ev,
                         [&](uint64_t element, uint32_t /*next*/) { found = found || condemns(element); });
  return found;
}

void SharedFate::accuse(uint64_t element, uint32_t witness, bool certain) {
  if (!table_) table_ = std::make_unique<Table>();
  Entry& found = entry(element);
  if (found.element != element) {
    if (found.condemned && !certain) return;
    if (found.element == 0) ++entries_;
    found = {.element = element, .witness = witness};
  }
  if (!found.condemned && (certain || found.witness != witness)) {
    found.condemned = true;
    ++epoch_;
  }
}

void SharedFate::acquit(uint64_t element) {
  if (entry(element).element != element) return;
  entry(element) = {};
  --entries_;
}

bool SharedFate::condemns(uint64_t element) const {
  return entries_ != 0 && entry(element).element == element && entry(element).condemned;
}

}  // namespace mrc::engine

#include "host/profile_lease.hpp"

#include "host/agent.hpp"
#include "host/frames/attachment.hpp"
#include "host/progress.hpp"

namespace mrc::host {
namespace {

DeviceDescription description_of(control::Store store, size_t ports, transport::EvFormat own) {
  using enum transport::EvFormat;
  DeviceDescription description{std::move(store), static_cast<unsigned>(ports), {own}};
  if (own != srv6) description.formats.push_back(own == ecmp ? structured : ecmp);
  return description;
}

}  // namespace

DeviceDescription describe_device(const DeviceOptions& options) {
  if (options.attachment) {
    const NodeRoutes& routes = options.attachment->routes;
    return description_of(control::Store(routes.ports.front().address, {}), routes.ports.size(),
                          routes.forwarding);
  }
  if (!options.routes.empty()) {
    const NodeRoutes routes = read_node_routes(options.routes);
    return description_of(control::Store(routes.ports.front().address), routes.ports.size(),
                          routes.forwarding);
  }
  const std::vector<LocalPlane> planes = find_planes(options.planes);
  return description_of(control::Store(planes.front().ip), planes.size(),
                        options.evs.empty() ? transport::EvFormat::ecmp : transport::EvFormat::structured);
}

ProfileLease lease_profiles(Progress& progress, control::ProfileId ev, control::ProfileId cc) {
  if (ev == control::kDefaultProfile && cc == control::kDefaultProfile) return {};
  if (progress.agent() == nullptr)
    throw control::Failure(ENOENT, "a device on a fabric in its own process has only the default profiles");
  return progress.agent()->lease(ev, cc);
}

void apply_profiles(Datapath& datapath, const ProfileLease& lease, transport::QpConfig& config) {
  datapath.policy().configure(lease, config);
}

}  // namespace mrc::host

#include "device/datapath/profile_lease.hpp"

#include "device/datapath/control_thread.hpp"
#include "device/datapath/progress.hpp"
#include "device/links/frames/attachment.hpp"

namespace mrc::device {
namespace {

DeviceDescription description_of(control::Store store, size_t ports, engine::EvFormat own) {
  using enum engine::EvFormat;
  DeviceDescription description{std::move(store), static_cast<unsigned>(ports), {own}};
  if (own != srv6) description.formats.push_back(own == ecmp ? structured : ecmp);
  return description;
}

}  // namespace

DeviceDescription describe_device(const DeviceOptions& options) {
  if (options.attachment) {
    const fabric::NodeRoutes& routes = options.attachment->routes;
    return description_of(control::Store(routes.ports.front().address, {}), routes.ports.size(),
                          routes.forwarding);
  }
  if (!options.routes.empty()) {
    const fabric::NodeRoutes routes = fabric::read_node_routes(options.routes);
    return description_of(control::Store(routes.ports.front().address), routes.ports.size(),
                          routes.forwarding);
  }
  const std::vector<LocalPlane> planes = find_planes(options.planes);
  return description_of(control::Store(planes.front().ip), planes.size(),
                        options.evs.empty() ? engine::EvFormat::ecmp : engine::EvFormat::structured);
}

ProfileLease lease_profiles(Progress& progress, control::ProfileId ev, control::ProfileId cc) {
  if (ev == control::kDefaultProfile && cc == control::kDefaultProfile) return {};
  if (progress.control_thread() == nullptr)
    throw control::Failure(ENOENT, "a device on a fabric in its own process has only the default profiles");
  return progress.control_thread()->lease(ev, cc);
}

void apply_profiles(Datapath& datapath, const ProfileLease& lease, engine::QpConfig& config) {
  datapath.policy().configure(lease, config);
}

}  // namespace mrc::device

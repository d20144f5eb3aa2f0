#include "tools/lab/lab_site.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <future>

#include "base/os/processes.hpp"
#include "tools/lab/lab_client.hpp"
#include "tools/lab/state_folder.hpp"

namespace mrc::lab {
namespace {

fabric::NodeRoutes routes_in(const HostEntry& entry) {
  const FileDescriptor file = sealed_file(entry.host + ".toml", entry.routes);
  return fabric::read_node_routes(fmt::format("/proc/self/fd/{}", file.get()));
}

}  // namespace

map::Site site_of(const std::string& name) {
  LabClient client(name);
  const LabStatus status = client.status();
  map::Site site{.fabric = fabric::read_fabric_file(StateFolder::fabric_file(status.state_folder)),
                 .state_root = status.state_folder};
  std::vector<HostEntry> entries;
  for (uint32_t nic = 0; nic < site.fabric.topology.nics(); ++nic) {
    site.nics.push_back(nic);
    entries.push_back(client.ask({Request::Verb::routes, std::to_string(nic)}).entry);
  }
  const std::vector<FileDescriptor> networks = open_networks(entries, status.process);

  // A thread can enter a network namespace alone, and the sockets that it opens there stay there.
  std::vector<std::future<std::shared_ptr<Attachment>>> openings;
  openings.reserve(entries.size());
  for (const uint32_t nic : site.nics) {
    openings.push_back(std::async(std::launch::async, [&, nic] {
      if (!networks.empty() && setns(networks[nic].get(), CLONE_NEWNET) != 0)
        throw system_failure("entering the network of " + entries[nic].host);
      return map::attach_agent(routes_in(entries[nic]));
    }));
  }
  for (auto& opening : openings) site.attachments.push_back(opening.get());
  site.check_running = [lab = std::make_shared<LabClient>(std::move(client))] { lab->status("nic0"); };
  return site;
}

}  // namespace mrc::lab

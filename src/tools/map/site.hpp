#pragma once

// The NICs that probe, with their ports open.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "device/links/frames/attachment.hpp"
#include "fabric/model/config.hpp"

namespace mrc::map {

struct Site {
  // Throws BadInput or Error.
  static Site of_node(const std::string& route_file, const std::string& fabric_file);

  fabric::FabricConfig fabric;
  std::filesystem::path state_root;  // where their denylists are
  std::vector<uint32_t> nics;        // in rising order
  std::vector<std::shared_ptr<Attachment>> attachments;
  // For a fabric in software, which can end or stand still: throws or waits if it has.
  std::function<void()> check_running{};
};

std::shared_ptr<Attachment> attach_agent(fabric::NodeRoutes routes);

}  // namespace mrc::map

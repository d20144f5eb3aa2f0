#pragma once

// The NICs that probe, with their ports open.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fabric/config.hpp"
#include "host/frames/attachment.hpp"
#include "lab/lab_client.hpp"

namespace mrc::agents {

struct Site {
  // These throw BadInput or Error. The first joins the lab's user namespace, so the process must have one
  // thread.
  static Site of_lab(const std::string& name);
  static Site of_node(const std::string& route_file, const std::string& fabric_file);

  fabric::FabricConfig fabric;
  std::filesystem::path state_root;  // where their denylists are
  std::vector<uint32_t> nics;        // in rising order
  std::vector<std::shared_ptr<host::Attachment>> attachments;
  std::optional<lab::LabClient> lab;
};

}  // namespace mrc::agents

#pragma once

#include <string>
#include <vector>

#include "tools/lab/control_messages.hpp"
#include "tools/lab/control_socket.hpp"
#include "tools/lab/host_program.hpp"

namespace mrc::lab {

constexpr std::string_view kDefaultLab = "default";

// MRC_LAB, or else kDefaultLab.
std::string lab_from_environment();

// A call on one of this user's labs. What the lab refuses is thrown as BadInput or Error.
class LabClient {
 public:
  // Throws Error, which names the labs that do run.
  explicit LabClient(std::string lab);

  Reply ask(const Request& request);
  LabStatus status(const std::string& where = "all");
  // See run_on_host.
  ProgramEnd exec(const std::string& nic, const std::vector<std::string>& command) &&;
  // Returns the final status, once the lab and all that ran in it have gone.
  LabStatus down() &&;

 private:
  std::string lab_;
  Channel channel_;
};

// Of each of this user's labs that answers.
std::vector<LabStatus> list_labs();

}  // namespace mrc::lab

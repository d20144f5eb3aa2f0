#pragma once

#include <vector>

#include "base/os/socket_server.hpp"
#include "tools/lab/lab.hpp"

namespace mrc::lab {

struct LabCaller {
  Channel channel;
  bool inside = false;
  bool runs_program = false;
};

// Answers the owner's commands, from outside the lab and from its hosts.
class ControlServer final : SocketServer<LabCaller> {
 public:
  // `socket` is from bind_control_socket. Needs the capability to enter the hosts.
  ControlServer(Lab& lab, FileDescriptor socket);

  // Returns when a caller says "down", or when one of the descriptors is readable.
  void serve_until(const std::vector<int>& stops);
  // Has the programs on the hosts ended, with the fabric still running for their last words.
  void end_programs();
  // To the callers who said "down".
  void answer_down(const std::string& reply);

 private:
  std::optional<LabCaller> admit(Incoming call) override;
  bool serve(LabCaller& caller) override;
  Reply answer(const Request& request, LabCaller& caller);

  Lab& lab_;
  std::vector<FileDescriptor> sockets_;  // the first is outside
  std::vector<Channel> awaiting_down_;
};

}  // namespace mrc::lab

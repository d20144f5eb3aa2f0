#pragma once

#include <list>
#include <vector>

#include "tools/lab/control_socket.hpp"
#include "tools/lab/lab.hpp"

namespace mrc::lab {

// Answers the owner's commands, from outside the lab and from its hosts.
class ControlServer {
 public:
  // `socket` is from bind_control_socket. Needs the capability to enter the hosts.
  ControlServer(Lab& lab, FileDescriptor socket);

  // Returns when a caller says "down", or when one of the descriptors is readable.
  void serve_until(const std::vector<int>& stops);
  // Has the programs on the hosts ended, with the fabric still running for their last words.
  void end_programs();
  // To the callers who said "down".
  void answer_down(const std::string& reply) const;

 private:
  struct Caller {
    ControlChannel channel;
    bool inside = false;
    bool runs_program = false;
  };

  void accept_callers();
  // Returns false when the caller is done with.
  bool serve(Caller& caller);
  Reply answer(const Request& request, Caller& caller);

  Lab& lab_;
  std::vector<FileDescriptor> sockets_;  // the first is outside
  std::list<Caller> callers_;
  std::vector<ControlChannel> awaiting_down_;
};

}  // namespace mrc::lab

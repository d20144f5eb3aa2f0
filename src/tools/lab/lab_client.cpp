#include "tools/lab/lab_client.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "base/os/clock.hpp"
#include "base/os/processes.hpp"
#include "base/os/unix_socket.hpp"

namespace mrc::lab {
namespace {

constexpr Duration kLongestExit = 5s;

Channel call(const std::string& lab) {
  if (std::optional<Channel> channel = call_lab(lab)) return std::move(*channel);
  std::string others;
  for (const std::string& other : running_labs()) {
    if (other != lab) others += (others.empty() ? "" : ", ") + other;
  }
  if (!others.empty()) {
    throw Error(fmt::format("no lab '{}' is running; choose from {} with --name or MRC_LAB", lab, others));
  }
  throw Error("no lab of yours is running; start one with 'mrc lab up FILE.toml'");
}

}  // namespace

std::string lab_from_environment() {
  const char* const lab = std::getenv("MRC_LAB");
  return std::string(lab != nullptr && *lab != '\0' ? lab : kDefaultLab);
}

LabClient::LabClient(std::string lab) : lab_(std::move(lab)), channel_(call(lab_)) {}

Reply LabClient::ask(const Request& request) {
  channel_.send_line(encode(request), deadline_after(kCallerTimeout));
  const std::optional<std::string> line = channel_.receive_line(deadline_after(kCallerTimeout));
  if (!line && channel_.ended()) throw Error(fmt::format("lab '{}' went down", lab_));
  if (!line) {
    throw Error(fmt::format("lab '{}' does not answer; 'kill -9 {}' ends it", lab_,
                            peer_of(channel_.descriptor()).pid));
  }
  Reply reply = decode_reply(*line);
  reply.check();
  // The lab knows only its number in its own PID namespace.
  reply.status.process = peer_of(channel_.descriptor()).pid;
  return reply;
}

LabStatus LabClient::status(const std::string& where) { return ask({Request::Verb::status, where}).status; }

ProgramEnd LabClient::exec(const std::string& nic, const std::vector<std::string>& command) && {
  HostEntry entry = ask({Request::Verb::enter, nic}).entry;
  return run_on_host(std::move(channel_), std::move(entry), command);
}

LabStatus LabClient::down() && {
  const FileDescriptor process(
      static_cast<int>(syscall(SYS_pidfd_open, peer_of(channel_.descriptor()).pid, 0)));
  LabStatus last = ask({Request::Verb::down}).status;
  channel_.receive_line(deadline_after(kCallerTimeout));
  // The first process of a PID namespace is the last to end.
  if (process) wait_for_input({process.get()}, monotonic_now() + kLongestExit);
  return last;
}

std::vector<LabStatus> list_labs() {
  std::vector<LabStatus> labs;
  for (const std::string& lab : running_labs()) {
    try {
      labs.push_back(LabClient(lab).status());
    } catch (const Error&) {
      continue;  // it is still coming up, or has just gone
    }
  }
  return labs;
}

}  // namespace mrc::lab

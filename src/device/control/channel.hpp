#pragma once

// Each process on a device listens on a Unix socket in the device's folder. A caller sends one word and
// gets lines of JSON.

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/channel.hpp"
#include "device/control/store.hpp"

namespace mrc::control {

namespace request {
constexpr std::string_view kFollow = "follow";  // read the state again
constexpr std::string_view kCounters = "counters";
constexpr std::string_view kEvs = "evs";  // and the counters
// These are answered by an empty object, and then by events for as long as the connection lasts.
constexpr std::string_view kAllEvents = "events";
constexpr std::string_view kMaskedEvents = "masked-events";
}  // namespace request

// This process's socket, which is removed with it.
class Listener {
 public:
  // Throws Failure.
  explicit Listener(const Store& store);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int descriptor() const { return socket_.get(); }

 private:
  Store store_;
  std::filesystem::path path_;
  PrivateDescriptor socket_;
};

// A question put to one process.
struct Call {
  int process = 0;
  std::string socket_name;
  std::optional<Channel> channel;  // none if the process could not be reached
  std::optional<std::string> answer;
};

std::vector<std::string> process_sockets(const Store& store);
// Nothing if the process is another user's, or has gone, in which case its socket is removed.
std::optional<Call> call_process(const Store& store, const std::string& socket_name, std::string_view word);
size_t count_processes(const Store& store);
// Calls them all, and waits a while for the first line of each that is not stopped. Those that end meanwhile
// are left out.
std::vector<Call> call_processes(std::span<const Store> stores, std::string_view word);

}  // namespace mrc::control

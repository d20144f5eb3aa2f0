#include "device/control/channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "base/os/unix_socket.hpp"

namespace mrc::control {
namespace {

// Prometheus gives a scrape twice as long.
constexpr Duration kAnswerTimeout = 5s;
// After this long a silence it is worth asking whether a process is stopped.
constexpr Duration kUsualAnswerTime = 50ms;

// Returns the errno of bind or connect. A path too long for an address goes by way of its open folder.
int at_path(int (*call)(int, std::string_view), int socket, const std::filesystem::path& path) {
  if (path.native().size() < sizeof sockaddr_un::sun_path && !is_abstract(path.native()))
    return call(socket, path.native());
  const FileDescriptor folder(open(path.parent_path().c_str(), O_PATH | O_CLOEXEC));
  if (!folder) return errno;
  const std::string name = fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().string());
  return name.size() < sizeof sockaddr_un::sun_path ? call(socket, name) : ENAMETOOLONG;
}

bool is_stopped(const Channel& channel) {
  std::ifstream status(fmt::format("/proc/{}/status", peer_of(channel.descriptor()).pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:")) return line.starts_with("State:\tT");
  }
  return false;
}

bool awaits_answer(Call& call) {
  if (!call.channel || call.answer) return false;
  call.answer = call.channel->receive_line();
  return !call.answer && !call.channel->ended();
}

}  // namespace

// The socket takes its name once it listens, so one that refuses a call is always a dead process's.
Listener::Listener(const Store& store)
    : store_(store), socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  count_processes(store);  // which clears away the sockets of the dead
  const std::string name =
      fmt::format("{}-{:x}", getpid(), std::chrono::steady_clock::now().time_since_epoch().count());
  const std::filesystem::path draft = store.process_folder() / ('.' + name);
  path_ = store.process_folder() / name;
  store.create_with([&] {
    int code = at_path(bind_unix, descriptor(), draft);
    if (code == 0 && (chmod(draft.c_str(), 0600) != 0 || listen(descriptor(), SOMAXCONN) != 0 ||
                      rename(draft.c_str(), path_.c_str()) != 0)) {
      code = errno;
      unlink(draft.c_str());
    }
    if (code != 0) throw Failure(code, system_failure("listening at " + path_.string(), code).what());
  });
}

Listener::~Listener() {
  if (!socket_) return;  // in a forked child
  unlink(path_.c_str());
  store_.remove_if_empty();
}

std::vector<std::string> process_sockets(const Store& store) {
  std::vector<std::string> names;
  if (store.folder().empty()) return names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(store.process_folder(), error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    std::string name = entry->path().filename();
    if (name.front() != '.' && entry->is_socket(gone)) names.push_back(std::move(name));
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<Call> call_process(const Store& store, const std::string& socket_name, std::string_view word) {
  const std::filesystem::path path = store.process_folder() / socket_name;
  Channel channel(PrivateDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
  const int code = at_path(connect_unix, channel.descriptor(), path);
  if (code == ECONNREFUSED) unlink(path.c_str());
  if (code == ECONNREFUSED || code == ENOENT || code == EACCES) return std::nullopt;
  Call call{.socket_name = socket_name};
  std::from_chars(socket_name.data(), socket_name.data() + socket_name.size(), call.process);
  if (code == 0) call.channel.emplace(std::move(channel)).send_line(word);
  return call;
}

size_t count_processes(const Store& store) {
  const std::vector<std::string> names = process_sockets(store);
  return std::count_if(names.begin(), names.end(),
                       [&](const std::string& name) { return call_process(store, name, "").has_value(); });
}

std::vector<Call> call_processes(std::span<const Store> stores, std::string_view word) {
  std::vector<Call> calls;
  for (const Store& store : stores) {
    for (const std::string& name : process_sockets(store)) {
      if (std::optional<Call> call = call_process(store, name, word)) calls.push_back(std::move(*call));
    }
  }
  const auto end = std::chrono::steady_clock::now() + kAnswerTimeout;
  for (bool quiet = false;;) {
    std::vector<pollfd> awaited;
    for (Call& call : calls) {
      if (awaits_answer(call) && !(quiet && is_stopped(*call.channel)))
        awaited.push_back({call.channel->descriptor(), POLLIN});
    }
    if (awaited.empty() || std::chrono::steady_clock::now() >= end) break;
    quiet = poll(awaited.data(), awaited.size(), static_cast<int>(kUsualAnswerTime / 1ms)) == 0;
  }
  std::erase_if(calls,
                [](const Call& call) { return !call.answer && call.channel && call.channel->ended(); });
  return calls;
}

}  // namespace mrc::control

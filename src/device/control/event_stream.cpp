#include "device/control/event_stream.hpp"

#include <sys/epoll.h>
#include <sys/inotify.h>

#include <deque>

#include "base/os/file_descriptor.hpp"
#include "device/control/channel.hpp"
#include "device/control/messages.hpp"

namespace mrc::control {

class EventStream::Sources {
 public:
  Sources(Store store, std::string_view word)
      : store_(std::move(store)),
        word_(word),
        epoll_(epoll_create1(EPOLL_CLOEXEC)),
        arrivals_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
    store_.create();
    if (!epoll_ || !arrivals_ ||
        inotify_add_watch(arrivals_.get(), store_.process_folder().c_str(), IN_MOVED_TO) < 0) {
      const int code = errno;
      throw Failure(code, system_failure("watching " + store_.process_folder().string(), code).what());
    }
    watch(arrivals_.get());
    for (Call& call : call_processes({&store_, 1}, word_)) add(std::move(call));
  }

  int descriptor() const { return epoll_.get(); }

  std::optional<PathEvent> next() {
    if (std::optional<PathEvent> event = read_any()) return event;
    std::array<char, 4096> news;
    bool arrived = false;
    while (read(arrivals_.get(), news.data(), news.size()) > 0) arrived = true;
    if (arrived) call_newcomers();
    return std::nullopt;
  }

 private:
  void watch(int input) const {
    epoll_event event{.events = EPOLLIN};
    epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, input, &event);
  }

  void add(Call call) {
    if (!call.channel) return;
    watch(call.channel->descriptor());
    calls_.push_back(std::move(call));
  }

  void call_newcomers() {
    std::set<std::string> known;
    for (const Call& call : calls_) known.insert(call.socket_name);
    for (const std::string& name : process_sockets(store_)) {
      if (known.contains(name)) continue;
      if (std::optional<Call> call = call_process(store_, name, word_)) add(std::move(*call));
    }
  }

  // The processes take turns.
  std::optional<PathEvent> read_any() {
    for (size_t left = calls_.size(); left > 0; --left) {
      Call call = std::move(calls_.front());
      calls_.pop_front();
      std::optional<PathEvent> event = read_from(*call.channel);
      if (event || !call.channel->ended()) calls_.push_back(std::move(call));
      if (event) return event;
    }
    return std::nullopt;
  }

  static std::optional<PathEvent> read_from(Channel& channel) {
    while (const std::optional<std::string> line = channel.receive_line()) {
      try {
        return event_from(Json::parse(*line));
      } catch (const BadInput&) {
        continue;  // the answer to the subscription, or news of a later release
      }
    }
    return std::nullopt;
  }

  Store store_;
  std::string_view word_;
  FileDescriptor epoll_;
  FileDescriptor arrivals_;
  std::deque<Call> calls_;
};

EventStream::EventStream(const Store& store, Selection selection)
    : sources_(std::make_unique<Sources>(
          store, selection == Selection::all ? request::kAllEvents : request::kMaskedEvents)) {}

EventStream::~EventStream() = default;

int EventStream::descriptor() const { return sources_->descriptor(); }

std::optional<PathEvent> EventStream::next() { return sources_->next(); }

}  // namespace mrc::control

#pragma once

#include <optional>
#include <span>

#include "base/os/socket_server.hpp"
#include "base/text/json.hpp"
#include "device/control/channel.hpp"
#include "device/control/controller.hpp"
#include "device/control/event_stream.hpp"

namespace mrc::control {

struct Watcher {
  Channel channel;
  std::optional<EventStream::Selection> subscription;
  uint32_t dropped = 0;
};

// A process's end of the channel. No caller can make it wait.
class Server final : SocketServer<Watcher> {
 public:
  using Selection = EventStream::Selection;

  class Subject {
   public:
    virtual ~Subject() = default;
    // Applies the stored state, and returns what it cannot do of it.
    virtual std::vector<std::string> follow() = 0;
    virtual Snapshot snapshot(Detail detail) = 0;
    virtual void want_events(Selection selection, bool wanted) = 0;
  };

  // Where the folder cannot be written, nobody can call.
  Server(const Store& store, Subject& subject);

  // Returns once `wake` is readable.
  void serve_until(int wake);
  // `dropped` more were lost after these.
  void publish(Selection selection, std::span<const PathEvent> events, uint32_t dropped);

 private:
  std::optional<Watcher> admit(Incoming call) override;
  bool serve(Watcher& caller) override;
  void on_gone(Watcher& caller) override;
  Json answer(Watcher& caller, std::string_view word);

  Subject& subject_;
  std::optional<Listener> listener_;
};

}  // namespace mrc::control

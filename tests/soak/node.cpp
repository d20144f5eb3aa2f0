// One device that lives long while its connections come and go: soak_node LISTEN_ADDRESS RECEIVE_BUFFER
//
// It takes calls from other nodes, and orders on standard input:
//   call ADDRESS SEED    both ends print "open SEED", then "done SEED BYTES", "failed SEED CAUSE" or
//                        "damaged SEED CAUSE"; between them "narrow SEED MTU" if that is not the full one
//   weigh                prints "heap BYTES" once no conversation is left

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include "base/core/random.hpp"
#include "base/core/time.hpp"
#include "softmrc/softmrc.hpp"
#include "tools/transfer/pages.hpp"

namespace mrc {
namespace {

constexpr uint32_t kSizeBits = 17;
constexpr uint32_t kLargestMessage = 1U << kSizeBits;
constexpr uint32_t kMostMessages = 32;
// Message N + kAhead is sent once the peer's Nth is checked, which in turn vouches for our N - kAhead.
constexpr uint32_t kAhead = 4;
constexpr uint32_t kSlots = 2 * kAhead;
constexpr auto kTimeout = 10s;
constexpr auto kHeartbeat = 500ms;
constexpr uint64_t kHeartbeatId = UINT64_MAX;

class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void say(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::cout << line << '\n' << std::flush;
}

// Every message is a piece of the same noise, so both ends know what it should hold.
std::span<const std::byte> message_of(uint64_t seed, bool from_caller, uint32_t number) {
  static const std::vector<std::byte> noise = [] {
    std::vector<std::byte> bytes(size_t{4} * kLargestMessage);
    Random random(1);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.next());
    return bytes;
  }();
  Random random(mix(seed) + uint64_t{2} * number + (from_caller ? 1 : 0));
  const uint32_t size = random.below((1U << random.below(kSizeBits + 1)) + 1);
  return std::span(noise).subspan(random.below(3 * kLargestMessage), size);
}

// Hands each of a device's completions to the thread that has its connection.
class Sorter {
 public:
  [[noreturn]] void serve(Device& device) {
    for (;;) {
      const Completion completion = device.wait();
      const std::scoped_lock lock(mutex_);
      waiting_[completion.connection].push_back(completion);
      arrived_.notify_all();
    }
  }

  std::optional<Completion> next(uint32_t connection, Duration timeout) {
    std::unique_lock lock(mutex_);
    std::deque<Completion>& queue = waiting_[connection];
    if (!arrived_.wait_for(lock, timeout, [&] { return !queue.empty(); })) return std::nullopt;
    const Completion completion = queue.front();
    queue.pop_front();
    return completion;
  }

  // Only while there is no connection.
  void clear() {
    const std::scoped_lock lock(mutex_);
    waiting_.clear();
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<uint32_t, std::deque<Completion>> waiting_;
};

// Both ends write the same number of messages, and check each byte and each completion.
class Conversation {
 public:
  Conversation(Device& device, Sorter& sorter, Rendezvous& rendezvous, uint64_t seed, bool calling)
      : sorter_(sorter),
        rendezvous_(rendezvous),
        seed_(seed),
        calling_(calling),
        messages_(1 + Random(seed).below(kMostMessages)),
        region_(device.expose(slots_.bytes())),
        theirs_(rendezvous.exchange(region_.remote())),
        connection_(device.connect(rendezvous, {.patience = kTimeout})) {}

  // Returns the bytes that it has checked.
  uint64_t run() {
    if (const uint32_t mtu = connection_.statistics().mtu; mtu != ConnectionOptions{}.mtu)
      say(fmt::format("narrow {} {}", seed_, mtu));
    while (completed_ < messages_ || checked_ < messages_) {
      for (; sent_ < std::min(messages_, checked_ + kAhead); ++sent_) {
        write(message_of(seed_, calling_, sent_), {slot_of(sent_), sent_, sent_});
      }
      if (const std::optional<Completion> completion = sorter_.next(connection_.id(), kHeartbeat)) {
        take(*completion);
      } else {
        write({}, {.id = kHeartbeatId});  // an idle connection would not notice its peer's death
      }
    }
    rendezvous_.exchange(seed_);  // the peer may still need an acknowledgement repeated
    static const std::array<std::byte, size_t{kSlots} * kLargestMessage> zeros{};
    if (std::memcmp(slots_.bytes().data(), zeros.data(), zeros.size()) != 0)
      throw Damage("bytes were placed outside their message, or after its immediate");
    return bytes_;
  }

 private:
  static size_t slot_of(uint32_t number) { return size_t{number % kSlots} * kLargestMessage; }

  void write(std::span<const std::byte> bytes, const WriteOptions& options) {
    if (!connection_.write(bytes, theirs_, options)) throw Error("the send queue is full");
  }

  void take(const Completion& completion) {
    if (completion.status != Status::success) throw Error(connection_.failure());
    if (completion.kind == Completion::Kind::immediate) return check(completion);
    if (completion.id != kHeartbeatId && completion.id != completed_++)
      throw Damage(fmt::format("write {} completed out of turn", completion.id));
  }

  void check(const Completion& completion) {
    const std::span<const std::byte> expected = message_of(seed_, !calling_, checked_);
    std::byte* const slot = &slots_.bytes()[slot_of(checked_)];
    if (completion.immediate != checked_ || std::memcmp(slot, expected.data(), expected.size()) != 0)
      throw Damage(fmt::format("message {} came as {}, or with other bytes", checked_, completion.immediate));
    std::memset(slot, 0, expected.size());
    bytes_ += expected.size();
    ++checked_;
  }

  Sorter& sorter_;
  Rendezvous& rendezvous_;
  uint64_t seed_;
  bool calling_;
  uint32_t messages_;
  transfer::Pages slots_{size_t{kSlots} * kLargestMessage};
  Region region_;
  RemoteRegion theirs_;
  Connection connection_;
  uint32_t sent_ = 0;
  uint32_t completed_ = 0;
  uint32_t checked_ = 0;
  uint64_t bytes_ = 0;
};

class Node {
 public:
  Node(const std::string& address, const DeviceOptions& options)
      : device_(options), listener_(address, meeting_) {}

  void run() {
    std::thread([this] { sorter_.serve(device_); }).detach();
    std::thread([this] { answer_calls(); }).detach();
    say("ready");
    for (std::string order; std::cin >> order;) {
      if (order == "weigh") {
        weigh();
        continue;
      }
      std::string address;
      uint64_t seed = 0;
      std::cin >> address >> seed;
      start([=, this] { converse(seed, true, [&] { return call(address, seed); }); });
    }
  }

 private:
  Rendezvous call(const std::string& address, uint64_t seed) const {
    Rendezvous rendezvous = Rendezvous::dial(address, meeting_);
    rendezvous.send(std::to_string(seed));
    return rendezvous;
  }

  [[noreturn]] void answer_calls() {
    for (;;) {
      try {
        Rendezvous rendezvous = listener_.accept();
        const uint64_t seed = std::stoull(rendezvous.receive());
        start([this, seed, rendezvous = std::move(rendezvous)]() mutable {
          converse(seed, false, [&] { return std::move(rendezvous); });
        });
      } catch (const Error&) {
        continue;  // the caller reports it, unless it was killed
      }
    }
  }

  void start(auto work) {
    ++conversations_;
    std::thread([this, work = std::move(work)]() mutable {
      work();
      --conversations_;
    }).detach();
  }

  void converse(uint64_t seed, bool calling, auto meet) {
    say(fmt::format("open {}", seed));
    try {
      Rendezvous rendezvous = meet();
      const uint64_t bytes = Conversation(device_, sorter_, rendezvous, seed, calling).run();
      say(fmt::format("done {} {}", seed, bytes));
    } catch (const Error& error) {
      say(fmt::format("failed {} {}", seed, error.what()));
    } catch (const Damage& damage) {
      say(fmt::format("damaged {} {}", seed, damage.what()));
    }
  }

  void weigh() {
    do {
      std::this_thread::sleep_for(100ms);
    } while (conversations_ != 0);
    sorter_.clear();
    const struct mallinfo2 heap = mallinfo2();
    say(fmt::format("heap {}", heap.uordblks + heap.hblkhd));
  }

  const RendezvousOptions meeting_{.timeout = 2 * kTimeout};
  Device device_;
  Listener listener_;
  Sorter sorter_;
  std::atomic<unsigned> conversations_ = 0;
};

}  // namespace
}  // namespace mrc

int main(int count, char** arguments) try {
  if (count != 3) throw mrc::BadInput("usage: soak_node LISTEN_ADDRESS RECEIVE_BUFFER");
  mallopt(M_ARENA_MAX, 1);  // or memory would follow the most threads that ever ran at once
  mrc::DeviceOptions options = mrc::DeviceOptions::from_environment().value_or(mrc::DeviceOptions{});
  options.receive_buffer_bytes = std::stoull(arguments[2]);
  mrc::Node node(arguments[1], options);
  node.run();
  std::_Exit(EXIT_SUCCESS);  // its threads have no end
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}

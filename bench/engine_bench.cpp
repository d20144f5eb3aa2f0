// The engine alone: two NICs joined by function calls, with no encoding and no copying.

#include <benchmark/benchmark.h>

#include <cstdlib>

#include "protocol/engine/nic.hpp"

namespace {

size_t allocations = 0;

using namespace mrc;
using namespace mrc::engine;

// The paper's NIC: 8 x 100 Gb/s, about 8 us there and back.
constexpr unsigned kPlanes = 8;
constexpr Duration kPacketTime = 42ns;
constexpr Duration kOneWay = 4us;
constexpr uint32_t kQpn = 100;
constexpr uint32_t kKey = 7;

// Delivers after a fixed delay and, to make the engine work, a little more on each plane.
class Wire {
 public:
  explicit Wire(Duration skew) : skew_(skew) {}

  void carry(Time now, const Outgoing& out) {
    planes_[out.port].push_back(
        {now + kOneWay + out.port * skew_, {.packet = out.packet, .entropy = out.entropy, .port = out.port}});
  }

  void deliver(Time now, unsigned plane, Nic& nic) {
    for (Ring<Arrival>& queue = planes_[plane]; !queue.empty() && queue.front().time <= now;
         queue.pop_front()) {
      benchmark::DoNotOptimize(nic.on_packet(now, queue.front().in));
    }
  }

 private:
  struct Arrival {
    Time time;
    Incoming in;
  };

  Duration skew_;
  std::array<Ring<Arrival>, kPlanes> planes_;
};

class Connection {
 public:
  Connection(Duration skew, uint32_t message_size) : message_size_(message_size), forward_(skew), back_(0ns) {
    const QpConfig qp{.qpn = kQpn,
                      .peer_qpn = kQpn,
                      .congestion = {.line_rate = 800e9, .base_rtt = 2 * kOneWay + kPlanes * skew}};
    sender_.create_qp(now_, qp);
    receiver_.create_qp(now_, qp);
    receiver_.regions().add({.size = message_size, .key = kKey});
    for (uint32_t bytes = 0; bytes < 2 << 20; bytes += std::max(message_size, 8192U)) post();
  }

  // Runs until one more data packet has been sent.
  void step() {
    for (const uint64_t sent = sender_.counters().data_sent; sender_.counters().data_sent == sent;) {
      now_ += kPacketTime;
      const unsigned plane = ++ticks_ % kPlanes;
      forward_.deliver(now_, plane, receiver_);
      while (receiver_.may_have_packets() && receiver_.next_packet(now_, first_ports(kPlanes), out_))
        back_.carry(now_, out_);
      back_.deliver(now_, plane, sender_);
      if (now_ >= sender_.deadline()) sender_.on_deadline(now_);
      while (sender_.poll_completion()) post();
      if (sender_.next_packet(now_, port_bit(plane), out_)) forward_.carry(now_, out_);
    }
  }

  // Of the larger end.
  size_t qp_bytes() const {
    return std::max(sender_.find_qp(kQpn)->statistics().memory_bytes,
                    receiver_.find_qp(kQpn)->statistics().memory_bytes);
  }
  uint64_t retransmitted() const { return sender_.counters().retransmitted; }

 private:
  void post() { sender_.post(now_, kQpn, {.key = kKey, .size = message_size_}); }

  uint32_t message_size_;
  Nic sender_{{.ports = kPlanes, .seed = 1}};
  Nic receiver_{{.ports = kPlanes, .seed = 2}};
  Wire forward_;
  Wire back_;
  Outgoing out_;
  Time now_{};
  unsigned ticks_ = 0;
};

// An iteration is one data packet through both ends, with its share of SACKs, ACKs and probes.
void measure(benchmark::State& state, Duration skew, uint32_t message_size) {
  Connection connection(skew, message_size);
  for (int warm_up = 0; warm_up < 2'000'000; ++warm_up) connection.step();
  const size_t before = allocations;
  for ([[maybe_unused]] auto iteration : state) connection.step();
  const size_t during = allocations - before;
  state.counters["allocations"] = static_cast<double>(during);
  state.counters["qp_bytes"] = static_cast<double>(connection.qp_bytes());
  state.counters["retransmitted"] = static_cast<double>(connection.retransmitted());
}

void BothEnds(benchmark::State& state) { measure(state, 200ns, 1 << 20); }
void BothEndsInOrder(benchmark::State& state) { measure(state, 0ns, 1 << 20); }
void BothEndsOnePacketMessages(benchmark::State& state) { measure(state, 200ns, 4096); }

BENCHMARK(BothEnds);
BENCHMARK(BothEndsInOrder);
BENCHMARK(BothEndsOnePacketMessages);

}  // namespace

// Replaced in order to count.
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc{};
}
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

BENCHMARK_MAIN();

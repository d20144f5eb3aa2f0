// Writes into a peer's memory over two planes. Each function could run on a host of its own.

#include <array>
#include <future>
#include <iostream>
#include <softmrc/softmrc.hpp>

void receiver(mrc::Rendezvous peer) {
  std::array<char, 64> memory{};
  mrc::Device device({.planes = {"127.0.0.1", "127.0.0.2"}});
  mrc::Region region = device.expose(std::as_writable_bytes(std::span{memory}));
  mrc::Connection connection = device.connect(peer);
  peer.exchange(region.remote());

  const mrc::Completion arrival = device.wait();  // the immediate comes once all the bytes are in place
  std::cout << "received \"" << memory.data() << "\" with immediate " << arrival.immediate << '\n';
  peer.exchange(true);  // stay until the sender has our acknowledgement
}

void sender(mrc::Rendezvous peer) {
  const std::string_view text = "hello over every plane";
  mrc::Device device({.planes = {"127.0.0.3", "127.0.0.4"}});
  mrc::Connection connection = device.connect(peer);
  const mrc::RemoteRegion target = peer.exchange(mrc::RemoteRegion{});

  connection.write(std::as_bytes(std::span{text}), target, {.immediate = 42});
  if (device.wait().status != mrc::Status::success) throw mrc::Error(connection.failure());
  peer.exchange(true);
  for (const mrc::PathStatistics& plane : connection.statistics().planes)
    std::cout << plane.good << " good paths to " << plane.peer_address << '\n';
}

int main() {
  mrc::Listener listener("127.0.0.1:0");
  auto other_end = std::async(std::launch::async, [&] { receiver(listener.accept()); });
  sender(mrc::Rendezvous::dial(listener.address()));
  other_end.get();
}

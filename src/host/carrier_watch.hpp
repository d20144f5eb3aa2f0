#pragma once

#include <functional>
#include <memory>

struct mnl_socket;

namespace mrc::host {

// Hears from the kernel which interfaces have carrier, and of changes. Where netlink is forbidden it hears
// nothing, and a dead port is found by its losses like any other dead path.
class CarrierWatch {
 public:
  using Listener = std::function<void(unsigned interface_index, bool carrier)>;

  CarrierWatch();

  // Readable when there is news; -1 without netlink.
  int descriptor() const;
  // Never blocks. It may repeat a state that has not changed.
  void poll(Listener listener);

 private:
  void request_all();

  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
};

}  // namespace mrc::host

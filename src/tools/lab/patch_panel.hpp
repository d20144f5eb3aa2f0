#pragma once

// The cables between a live fabric and its NICs. Only those with recent traffic are looked at; the
// others ring when they have some.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/os/file_descriptor.hpp"
#include "device/links/frames/frame_port.hpp"
#include "tools/lab/switch_network.hpp"

namespace mrc::lab {

class PatchPanel {
 public:
  // Throws Error.
  explicit PatchPanel(uint32_t nic_ports);

  // Either may be null. Throws Error, with nothing changed.
  void exchange(uint32_t nic_port, std::unique_ptr<device::FramePort>& cable);
  void set_carrier(uint32_t nic_port, bool carrier);

  // Takes a batch from each active cable, and runs the network after each. Returns whether there was any.
  bool feed(SwitchNetwork& network, Time now);
  bool hand_over(uint32_t nic_port, std::span<const uint8_t> frame);
  // Returns false if a cable needs another call.
  bool flush();

  // Makes the cables that rang active, with a system call. Cables that have long been idle retire.
  void answer_doorbells(Time now);
  // Retires all that the network would take frames from. Returns false if one has some.
  bool prepare_to_sleep(const SwitchNetwork& network);
  // Readable when a retired cable rings.
  int descriptor() const { return doorbells_.get(); }

 private:
  struct Socket {
    std::unique_ptr<device::FramePort> cable;
    Time last_frame{};
    bool active = false;
    bool unflushed = false;
  };

  void activate(uint32_t nic_port);
  template <class Predicate>
  void retire_if(Predicate wanted);

  FileDescriptor doorbells_;
  std::vector<Socket> sockets_;
  std::vector<uint32_t> active_;
  std::vector<uint32_t> unflushed_;
};

}  // namespace mrc::lab

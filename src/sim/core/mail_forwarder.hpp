#pragma once

#include <vector>

#include "sim/core/mailboxes.hpp"
#include "sim/mpi/communicator.hpp"

namespace mrc::sim {

// Takes mail to the process that runs its station. Senders post as if all stations were their own, so
// dividing a fabric adds nothing to their work.
template <Mail Packet>
class MailForwarder {
 public:
  template <class ProcessOf>
  MailForwarder(mpi::Communicator& processes, Mailboxes<Packet>& mail, ProcessOf process_of_station)
      : processes_(processes), mail_(mail), stations_(processes.size()) {
    for (uint32_t station = 0; !processes.is_alone() && station < mail.stations(); ++station)
      stations_[process_of_station(station)].push_back(station);
  }

  // All processes call it alike, while no station runs. pack(packet, serializer) adds whatever else belongs
  // to a packet that leaves, and unpack(packet, serializer) takes that out again.
  template <class Pack, class Unpack>
  void deliver(Pack pack, Unpack unpack) {
    if (processes_.is_alone()) return;
    auto& own = mail_.own(0);
    const auto write = [&](uint32_t to, mpi::Communicator::Outbox& outbox) {
      for (const uint32_t station : stations_[to]) {
        if (mail_.earliest(station) == kNoTicks) continue;
        outbox.put(station).put(static_cast<uint32_t>(mail_.count(station)));
        mail_.for_each(station, [&](const Packet& packet) { pack(packet, outbox.put(packet)); });
        mail_.clear(own, station);
        outbox.may_cut();
      }
    };
    const auto read = [&](uint32_t /*from*/, Serializer& piece) {
      while (piece.has_more()) {
        const auto station = piece.take<uint32_t>();
        for (auto left = piece.take<uint32_t>(); left > 0; --left) {
          auto packet = piece.take<Packet>();
          unpack(packet, piece);
          mail_.post(own, station, packet);
        }
      }
    };
    processes_.exchange(write, read);
  }

  void deliver() {
    const auto nothing_else = [](const Packet& /*packet*/, Serializer& /*serializer*/) {};
    deliver(nothing_else, nothing_else);
  }

 private:
  mpi::Communicator& processes_;
  Mailboxes<Packet>& mail_;
  std::vector<std::vector<uint32_t>> stations_;  // by process
};

}  // namespace mrc::sim

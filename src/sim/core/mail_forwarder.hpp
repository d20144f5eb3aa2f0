#pragma once

#include <vector>

#include "sim/core/mailboxes.hpp"
#include "sim/mpi/communicator.hpp"

namespace mrc::sim {

// Takes mail to the rank that runs its station. Senders post as if all stations were their own, so dividing
// a fabric adds nothing to their work.
template <Mail Packet>
class MailForwarder {
 public:
  template <class RankOf>
  MailForwarder(mpi::Ranks& ranks, Mailboxes<Packet>& mail, RankOf rank_of_station)
      : ranks_(ranks), mail_(mail), stations_(ranks.size()) {
    for (uint32_t station = 0; !ranks.is_alone() && station < mail.stations(); ++station)
      stations_[rank_of_station(station)].push_back(station);
  }

  // All ranks call it alike, while no station runs. pack(packet, serializer) adds whatever else belongs to a
  // packet that leaves, and unpack(packet, serializer) takes that out again.
  template <class Pack, class Unpack>
  void deliver(Pack pack, Unpack unpack) {
    if (ranks_.is_alone()) return;
    auto& own = mail_.own(0);
    const auto write = [&](uint32_t to, mpi::Ranks::Outbox& outbox) {
      for (const uint32_t station : stations_[to]) {
        if (mail_.earliest(station) == kNoTicks) continue;
        outbox.put(station).put(static_cast<uint32_t>(mail_.count(station)));
        mail_.for_each(station, [&](const Packet& packet) { pack(packet, outbox.put(packet)); });
        mail_.clear(own, station);
        outbox.may_cut();
      }
    };
    const auto read = [&](uint32_t /*from*/, mpi::Serializer& piece) {
      while (piece.has_more()) {
        const auto station = piece.take<uint32_t>();
        for (auto left = piece.take<uint32_t>(); left > 0; --left) {
          auto packet = piece.take<Packet>();
          unpack(packet, piece);
          mail_.post(own, station, packet);
        }
      }
    };
    ranks_.exchange(write, read);
  }

  void deliver() {
    const auto nothing_else = [](const Packet& /*packet*/, mpi::Serializer& /*serializer*/) {};
    deliver(nothing_else, nothing_else);
  }

 private:
  mpi::Ranks& ranks_;
  Mailboxes<Packet>& mail_;
  std::vector<std::vector<uint32_t>> stations_;  // by rank
};

}  // namespace mrc::sim

#pragma once

#include "api/collectives/call.hpp"

namespace mrc::group {

// How ranks learn of each other before they are connected.
class Board {
 public:
  virtual ~Board() = default;
  // Every rank gives a line of text, and gets them all. Throws Error, naming a rank that has not come.
  virtual std::vector<std::string> share(const std::string& own) = 0;
};

// The options' store, or else calls to rank 0. The options must outlive it.
std::unique_ptr<Board> open_board(const GroupOptions& options, Time deadline);

// On every address of this host.
Listener listen_everywhere(uint16_t port, const RendezvousOptions& options);

// At least 1 ms.
std::chrono::milliseconds time_until(Time deadline);

// Waits for every rank from `first` on to call and say which it is, and hands each over as it does.
void accept_ranks(Listener& listener, uint32_t first, const GroupOptions& options, Time deadline,
                  const std::function<void(uint32_t, Rendezvous)>& on_rank);
Rendezvous call_rank(uint32_t rank, std::span<const std::string> addresses, RendezvousOptions meeting,
                     const GroupOptions& options, Time deadline);

}  // namespace mrc::group

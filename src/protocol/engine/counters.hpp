#pragma once

#include <array>
#include <cstdint>

#include "protocol/engine/types.hpp"

namespace mrc::engine {

// Why a packet was ignored.
enum class Drop : uint8_t {
  unknown_qp,
  wrong_peer,
  wrong_partition,
  failed_qp,
  out_of_window,
  bad_feedback,  // about something never sent, or inconsistent in itself
  unknown_operation,
  trimmed,  // and could not be answered
  reply_backlog,
  staging_full,
};
constexpr size_t kDropReasons = 10;

struct Counters {
  uint64_t data_sent = 0;  // first transmissions
  uint64_t retransmitted = 0;
  uint64_t fast_losses = 0;    // inferred from SACKs
  uint64_t probed_losses = 0;  // retransmissions that a probe showed to be missing
  uint64_t false_losses = 0;   // given up, then found to have arrived
  uint64_t timeouts = 0;
  uint64_t tail_probes = 0;
  uint64_t path_probes = 0;
  uint64_t reverse_probes = 0;
  uint64_t nacks_received = 0;
  uint64_t trims_reported = 0;  // trim NACKs among them
  uint64_t marks_reported = 0;
  uint64_t zero_mpr_sacks = 0;  // from a peer that agreed to dynamic MPR
  uint64_t evs_retired = 0;
  uint64_t evs_restored = 0;
  uint64_t planes_suspected = 0;
  uint64_t path_events_dropped = 0;

  uint64_t data_received = 0;  // new packets
  uint64_t bytes_received = 0;
  uint64_t duplicates = 0;
  uint64_t trimmed_received = 0;
  uint64_t sacks_sent = 0;
  uint64_t acks_sent = 0;
  uint64_t naks_sent = 0;
  uint64_t nacks_sent = 0;
  uint64_t rnr_naks_sent = 0;

  std::array<uint64_t, kMaxPlanes> lost_by_plane{};
  std::array<uint64_t, kDropReasons> drops{};

  void drop(Drop reason) { ++drops[static_cast<size_t>(reason)]; }
  uint64_t dropped(Drop reason) const { return drops[static_cast<size_t>(reason)]; }
};

}  // namespace mrc::engine

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/ring.hpp"
#include "transport/loss_detector.hpp"
#include "transport/path_set.hpp"

namespace mrc::transport {

// A reliability probe on its way.
struct SentProbe {
  Time sent = kNever;  // kNever: there is none
  uint16_t id = 0;
  uint16_t slot = 0;
};

// Takes EVs and whole planes out of a QP's set when they lose packets, and probes them back in.
//
// One answer brings back an EV that lost a packet by chance. One that also misses two probes in a row, or
// fails again at once, gets a strike, and must give more answers over a longer time for each.
class PathHealth {
 public:
  using Slot = PathSet::Slot;

  PathHealth(const QpConfig& qp, NicState& nic, PathSet& paths, const LossDetector& timing);

  void on_delivered(unsigned plane, Time sent) {
    Evidence& evidence = planes_[plane];
    if (sent >= evidence.newest_delivered) evidence = {.newest_delivered = sent};
  }
  Time newest_delivered(unsigned plane) const { return planes_[plane].newest_delivered; }
  void on_loss(Time now, Slot slot, Time sent);
  void on_mark(Time now, Slot slot, wire::Mark mark);
  // From a port's carrier or the peer's word. A plane that is said to be back is probed first.
  void on_plane_status(Time now, unsigned plane, bool up);
  void set_denied(unsigned ev, bool denied);

  // Applies what other QPs have found out since the last call.
  void follow_shared_fate(Time now) {
    if (fate_epoch_ != nic_.fate.epoch()) apply_shared_fate(now);
  }

  Time next_probe() const { return next_probe_; }
  // The slot on which to send probe `id` now, if one is due on a ready port.
  Slot start_probe(Time now, PortMask ready, uint16_t id);
  // Returns the probe that this answers, if it was one of ours.
  std::optional<SentProbe> on_answer(Time now, const wire::Sack& answer);

  // Frees the records that hold nothing against their paths.
  void release();
  size_t heap_bytes() const { return trials_.heap_bytes() + planes_.capacity() * sizeof(Evidence); }

 private:
  // What speaks against a plane: losses since its last delivery, on different EVs.
  struct Evidence {
    Time newest_delivered = -1ns;
    uint16_t last_lost = PathSet::kNoSlot;
    uint16_t losses = 0;
  };

  // An EV or a plane that is out. After it is back, its trial is kept for a while as its record.
  struct Trial {
    Time since{};
    Time next{};  // of the next probe; once passed, of being forgotten
    SentProbe probe;
    uint8_t plane = 0;
    uint8_t strikes = 0;
    uint8_t answers = 0;
    bool missed = false;  // the probe before the last one
    bool whole_plane = false;
    bool struck = false;  // in this trial
    bool passed = false;
  };

  void retire(Time now, Slot slot);
  void suspect(Time now, unsigned plane);
  void open_trial(Time now, Slot slot, bool whole_plane);
  static void strike(Trial& trial);
  void pass(Time now, Trial& trial);
  void hurry(Time now, unsigned plane);
  bool is_probed(const Trial& trial) const;
  bool move_to_next_ev(Trial& trial) const;
  void reschedule();
  void apply_shared_fate(Time now);
  void report(Time now, const Trial& trial, EvState state);

  const QpConfig& qp_;
  NicState& nic_;
  PathSet& paths_;
  const LossDetector& timing_;
  std::vector<Evidence> planes_;
  Ring<Trial> trials_;
  Time next_probe_ = kNever;
  uint32_t fate_epoch_ = 0;
};

}  // namespace mrc::transport

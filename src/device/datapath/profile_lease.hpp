#pragma once

// How a QP gets the EV and CC profiles that a controller has set up on its device.

#include <memory>

#include "device/control/store.hpp"
#include "protocol/engine/config.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {

class Datapath;
class Progress;

// A device as a controller needs to know it, found without opening it.
struct DeviceDescription {
  control::Store store;
  unsigned ports = 0;
  std::vector<engine::EvFormat> formats;  // that its link can send; the first is its default
};
// Throws BadInput.
DeviceDescription describe_device(const DeviceOptions& options);

// Keeps two profiles online. It must last as long as the QP, and may be dropped on any thread.
struct ProfileLease {
  control::ProfileId ev = control::kDefaultProfile;
  control::ProfileId cc = control::kDefaultProfile;
  control::ProfileHold ev_hold;
  control::ProfileHold cc_hold;
};

// Call it without the device's lock. Throws control::Failure: ENOENT if a profile does not exist, and
// EINVAL if it is offline or this link cannot send its EVs. For the defaults it does nothing.
ProfileLease lease_profiles(Progress& progress, control::ProfileId ev, control::ProfileId cc);

// Fills in `config.paths` for `config.peer`, and the peer's own `paths`, and puts the CC profile over
// `config.congestion`, which must be otherwise complete. From then on QPs to that peer keep off what is
// denied or drained. Call it with the lock, for every QP. Throws control::Failure, or Error with no route.
void apply_profiles(Datapath& datapath, const ProfileLease& lease, engine::QpConfig& config);

}  // namespace mrc::device

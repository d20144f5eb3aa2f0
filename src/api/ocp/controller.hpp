#pragma once

// Between the controller's structures in C and in src/device/control.

#include "api/verbs/ocp_context.hpp"
#include "device/control/controller.hpp"
#include "mrc_ctl.h"

namespace mrc::verbs {

inline const device::DeviceDescription& device_of(mrc_context* context) {
  return given(context).scope.adapter().ports().description();
}

inline control::Ev from_c(const mrc_ctl_ev& ev) {
  return {.plane = static_cast<uint8_t>(ev.port - 1), .value = std::to_array(ev.val)};
}

inline mrc_ctl_ev to_c(const control::Ev& ev) {
  mrc_ctl_ev result{.port = static_cast<uint8_t>(ev.plane + 1)};
  std::copy(ev.value.begin(), ev.value.end(), result.val);
  return result;
}

inline engine::EvFormat from_c(const mrc_ctl_ev_fmt_mode& mode) {
  switch (number_in(mode)) {
    case MRC_CTL_EV_FMT_MODE_STEV: return engine::EvFormat::structured;
    case MRC_CTL_EV_FMT_MODE_SRV6: return engine::EvFormat::srv6;
    case MRC_CTL_EV_FMT_MODE_UDP: return engine::EvFormat::ecmp;
    default: throw Refusal(EINVAL, "ev_fmt_mode is not one of STEV, SRV6 and UDP");
  }
}

inline mrc_ctl_ev_fmt_mode to_c(engine::EvFormat format) {
  if (format == engine::EvFormat::ecmp) return MRC_CTL_EV_FMT_MODE_UDP;
  return format == engine::EvFormat::srv6 ? MRC_CTL_EV_FMT_MODE_SRV6 : MRC_CTL_EV_FMT_MODE_STEV;
}

}  // namespace mrc::verbs

#include "tools/ctl/edits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/words.hpp"
#include "device/control/profiles.hpp"
#include "tools/ctl/drains.hpp"

namespace mrc::ctl {
namespace {

using engine::port_bit;

// A drain yields where it would close the last port.
bool is_overruled(const control::Drain& drain, const control::State& state, unsigned ports) {
  const engine::PortMask open = engine::first_ports(ports) & ~state.closed_ports(ports);
  return std::any_of(drain.rules.begin(), drain.rules.end(), [&](const control::PathRule& rule) {
    return rule.is_whole_port() && (open & port_bit(rule.plane)) != 0;
  });
}

}  // namespace

void set_denied(control::State& state, const Target& target, std::span<const std::string> names,
                control::ProfileId profile, bool denied) {
  control::EvChange change;
  for (const std::string& name : names) {
    if (name.find('/') != std::string::npos) {
      change.denials.push_back({control::parse_ev(name), denied});
      continue;
    }
    if (name.find('.') != std::string::npos)
      throw BadInput(fmt::format("'{}' is neither a port nor an EV; parts of the fabric are drained",
                                 printable_name(name)));
    const engine::PortMask port = port_bit(parse_plane(name, known_ports(state, target)));
    state.disabled_ports = denied ? state.disabled_ports | port : state.disabled_ports & ~port;
  }
  if (!change.denials.empty()) modify(state, profile, change, target.ports);
}

void require_a_path(const control::State& state, const Target& target) {
  const engine::PortMask open = engine::first_ports(target.ports) & ~state.disabled_ports;
  if (open == 0) throw BadInput("that would disable every port; --force does it anyway");
  for (const control::Drain& drain : state.drains) {
    if (drain.author == control::Drain::Author::administrator && is_overruled(drain, state, target.ports))
      throw BadInput(fmt::format("that would put {}, which is drained, back in use; --force does it anyway",
                                 drain.name));
  }
  for (const auto& entry : state.ev_profiles) {
    const control::EvProfile& profile = entry.second;
    const auto is_usable = [&](const control::Ev& ev) {
      return (open & port_bit(ev.plane)) != 0 && !profile.denied.contains(ev);
    };
    if (profile.state == control::ProfileState::online && !profile.evs.empty() &&
        std::none_of(profile.evs.begin(), profile.evs.end(), is_usable))
      throw BadInput(
          fmt::format("that would leave EV profile {} no path; --force does it anyway", entry.first));
  }
}

std::string drain(control::State& state, const Target& target, const fabric::FabricConfig* fabric,
                  const std::string& name, const std::string& reason) {
  control::Drain drain{.name = name, .reason = reason};
  if (fabric != nullptr) {
    drain = plan_drain(*fabric, parse_element(name, fabric->topology), target.store.device(), drain.author,
                       reason);
  } else if (name.starts_with('p') && name.find('.') == std::string::npos) {
    drain.rules = {{.plane = static_cast<uint8_t>(parse_plane(name, target.ports))}};
  } else {
    throw BadInput(
        fmt::format("to find '{}', name the fabric's scenario with --fabric FILE, or a lab with --lab NAME",
                    printable_name(name)));
  }
  state.drain(drain);
  if (is_overruled(drain, state, target.ports)) {
    throw BadInput(fmt::format("draining {} would leave {} no port", drain.name,
                               host_name(to_string(target.store.device()))));
  }
  return drain.name;
}

}  // namespace mrc::ctl

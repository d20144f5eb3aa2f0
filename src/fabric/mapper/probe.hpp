#pragma once

// A probe is the standard's EV probe in the priority class, sent to its own sender along a loop.

#include <optional>

#include "fabric/config.hpp"
#include "mapper/loops.hpp"
#include "wire/frame.hpp"

namespace mrc::mapper {

constexpr uint32_t kProbeSize =
    14 + 2 * wire::kIpv6Size + wire::udp_size({wire::Opcode::endpoint_request}, 0);

// The outer destination.
wire::Ipv6Bytes loop_address(const fabric::Topology& topology, const Loop& loop, uint32_t plane);

// With the addresses of the fabric's plan. The tag comes back unchanged.
wire::Frame make_probe(const fabric::Topology& topology, const wire::DscpMap& dscps, const Loop& loop,
                       uint32_t plane, uint32_t tag);
// Nothing unless the frame is a probe that has come back to its sender.
std::optional<uint32_t> tag_of(const wire::Frame& frame);

// Throws BadInput unless it is a share of a link that probes can be given.
double checked_budget(double budget);
// The least time between rounds that keeps probes under a share of every link.
Duration round_time(const fabric::FabricConfig& config, double budget,
                    const fabric::FabricDefaults& defaults = {});

}  // namespace mrc::mapper

#pragma once

// A probe is the standard's EV probe in the priority class, sent to its own sender along a loop.

#include <optional>

#include "fabric/mapper/loops.hpp"
#include "fabric/model/config.hpp"
#include "protocol/wire/frame.hpp"

namespace mrc::mapper {

constexpr uint32_t kProbeSize =
    14 + 2 * wire::kIpv6Size + wire::udp_size({wire::Opcode::endpoint_request}, 0);

// The outer destination.
Ipv6Bytes loop_address(const fabric::Topology& topology, const Loop& loop, uint32_t plane);

// With the addresses of the fabric's plan. The tag comes back unchanged.
wire::Frame make_probe(const fabric::Topology& topology, const wire::DscpMap& dscps, const Loop& loop,
                       uint32_t plane, uint32_t tag);
// Nothing unless the frame is a probe that has come back to its sender.
std::optional<uint32_t> tag_of(const wire::Frame& frame);

// The least time between rounds that keeps probes under a share of every link.
Duration round_time(const fabric::FabricConfig& config, double budget,
                    const fabric::FabricDefaults& defaults = {});

}  // namespace mrc::mapper

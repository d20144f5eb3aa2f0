#pragma once

// The devices that a command is about, and the names of what surrounds them.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "device/datapath/profile_lease.hpp"
#include "fabric/model/config.hpp"

namespace mrc::ctl {

using Target = device::DeviceDescription;

// Every NIC of a fabric whose hosts keep their state under one folder, as a lab's do.
std::vector<Target> all_nics(const fabric::FabricConfig& fabric, const std::filesystem::path& root);

// "nic7" for an address of the fabric's plan, and any other as it is.
std::string host_name(const std::string& address);

// The switches and the NIC that an SRv6 EV of the fabric's plan names. Empty for any other.
std::vector<std::string> hops_of(const control::Ev& ev, engine::EvFormat format);
std::string join_hops(const std::vector<std::string>& hops);

// "p2". Throws BadInput unless it is below `planes`.
unsigned parse_plane(std::string_view name, unsigned planes);

// The target's, or more if the state closes one that the command was not told of.
unsigned known_ports(const control::State& state, const Target& target);
// If no process has this device open, another of the host that one has.
std::optional<control::Store> busier_device(const control::Store& store);

}  // namespace mrc::ctl

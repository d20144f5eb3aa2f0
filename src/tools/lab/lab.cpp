#include "tools/lab/lab.hpp"

#include <fmt/core.h>
#include <linux/filter.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <future>

#include "device/encryption/secret.hpp"
#include "device/links/frames/packet_port.hpp"
#include "fabric/plan/node_plan.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc::lab {
namespace {

using fabric::Element;

// Opening or closing a packet ring sleeps for tens of milliseconds, so hosts take their turns together.
void for_all_at_once(uint32_t count, const std::function<void(uint32_t)>& work) {
  std::vector<std::future<void>> tasks;
  tasks.reserve(count);
  for (uint32_t index = 0; index < count; ++index) {
    tasks.push_back(std::async(std::launch::async | std::launch::deferred, work, index));
  }
  for (std::future<void>& task : tasks) task.get();
}

// Kernels announce their multicast groups whenever a link comes up. No switch would pass that on, and it
// would only blur the counters and captures.
void ignore_multicast(const device::FramePort& port) {
  std::array<sock_filter, 4> code{{
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
  }};
  const sock_fprog program{code.size(), code.data()};
  setsockopt(port.descriptor(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

std::vector<NicCables> open_switch_ends(const fabric::Topology& topology) {
  constexpr size_t kAllRings = 256 << 20;
  const size_t share = kAllRings / (topology.nics() * topology.planes());
  const device::PacketPort::Options options{.receive_bytes = std::min<size_t>(share, 2 << 20),
                                            .send_bytes = 256 << 10};
  std::vector<NicCables> cables(topology.nics());
  for_all_at_once(topology.nics(), [&](uint32_t nic) {
    for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
      auto port = std::make_unique<device::PacketPort>(HostNetworks::switch_end(nic, plane), options);
      ignore_multicast(*port);
      // What came before the filter.
      for (std::array<std::span<const uint8_t>, 16> early; port->receive(early) > 0;) {
      }
      cables[nic].push_back(std::move(port));
    }
  });
  return cables;
}

FaultStatus describe(const fabric::Fault& fault, Time now) {
  return {.where = to_string(fault.where),
          .kind = std::string(to_string(fault.kind)),
          .description = to_string(fault),
          .remaining = fault.until == kNever ? kNever : fault.until - now};
}

std::string name_of(fabric::Forwarding forwarding) {
  if (forwarding == fabric::Forwarding::srv6) return "srv6";
  return forwarding == fabric::Forwarding::ecmp ? "ecmp" : "structured";
}

HostStatus describe_host(const FabricStatus& fabric, uint32_t nic) {
  HostStatus host{.name = fmt::format("nic{}", nic)};
  for (uint32_t plane = 0; plane < fabric.topology.planes(); ++plane) {
    const fabric::PortId port{{fabric::Tier::nic, static_cast<uint8_t>(plane), nic}};
    host.addresses.push_back(to_string(nic_address(fabric.topology, nic, plane)));
    host.carrier.push_back(fabric.links[fabric.topology.link_number(port)].condition.carrier);
  }
  return host;
}

std::vector<Element> parts_of(const fabric::Topology& topology, const Element& whole) {
  std::vector<Element> parts;
  if (whole.kind == Element::Kind::all) {
    for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
      parts.push_back({Element::Kind::plane, {.plane = static_cast<uint8_t>(plane)}});
    }
  } else if (whole.kind == Element::Kind::plane) {
    for (uint32_t number = 0; number < topology.switch_count(); ++number) {
      const fabric::Node node = topology.switch_at(number);
      if (node.plane == whole.node.plane) parts.push_back({Element::Kind::node, node});
    }
  } else if (const std::vector<fabric::PortId> links = links_of(topology, whole); links.size() > 1) {
    for (const fabric::PortId link : links) parts.push_back(link_element(topology, link));
  }
  return parts;
}

}  // namespace

Lab::Lab(LabPlan plan, bool rootless)
    : plan_(std::move(plan)),
      rootless_(rootless),
      token_(make_token()),
      carrier_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!carrier_event_) throw system_failure("creating an event descriptor");
  if (plan_.options.link == LabOptions::Link::memory) {
    fabric_socket_ = fmt::format("@softmrc/fabric/{:016x}", device::secret_number<uint64_t>());
    lender_.emplace(fabric_.emplace(plan_.config, fabric_options()), fabric_socket_);
    return;
  }
  networks_.emplace(topology(), plan::link_mtu(plan_.config));
  std::vector<NicCables> cables = open_switch_ends(topology());
  fabric_.emplace(plan_.config, fabric_options());  // last, since it starts the faults' clock
  for (uint32_t nic = 0; nic < topology().nics(); ++nic) fabric_->plug(nic, std::move(cables[nic]));
  apply_carrier_changes();
}

Lab::~Lab() {
  if (networks_) for_all_at_once(topology().nics(), [this](uint32_t nic) { fabric_->plug(nic, {}); });
}

LiveFabric::Options Lab::fabric_options() {
  LiveFabric::Options options{.seed = plan_.seed,
                              .capture_path = plan_.options.capture_path,
                              .capture_limit = plan_.options.capture_limit,
                              .tables = plan_.tables.switches};
  if (!networks_) return options;
  options.on_carrier = [this](uint32_t nic, uint32_t plane, bool carrier) {
    const std::lock_guard lock(carrier_mutex_);
    carrier_changes_[{nic, plane}] = carrier;
    eventfd_write(carrier_event_.get(), 1);
  };
  return options;
}

void Lab::apply_carrier_changes() {
  std::map<NicPort, bool> changes;
  {
    const std::lock_guard lock(carrier_mutex_);
    eventfd_t count = 0;
    eventfd_read(carrier_event_.get(), &count);
    changes.swap(carrier_changes_);
  }
  for (const auto& [port, carrier] : changes) {
    try {
      networks_->set_carrier(port.first, port.second, carrier);
    } catch (const Error&) {
      continue;  // a host may delete its interface, and that is no reason to end the lab
    }
  }
}

LabStatus Lab::status(const std::string& where) {
  const Element whole = parse_element(where, topology());
  const FabricStatus now = fabric_->status();
  const double rate = plan_.config.link_rate.value_or(fabric::kUnlimitedRate);
  LabStatus status{
      .name = plan_.options.name,
      .file = plan_.options.file,
      .link = networks_ ? "veth" : "memory",
      .forwarding = name_of(plan_.config.forwarding),
      .uptime = now.now,
      .planes = topology().planes(),
      .leaves = topology().leaves(),
      .spines = topology().spines(),
      .cores = topology().cores(),
      .link_rate = rate == fabric::kUnlimitedRate ? 0 : rate,
      .total = {to_string(whole), now.counters(whole)},
      .capture = {plan_.options.capture_path, now.captured, plan_.options.capture_limit, now.capture_failure},
      .state_folder = state_folder_.path()};
  for (uint32_t nic = 0; nic < topology().nics(); ++nic) status.hosts.push_back(describe_host(now, nic));
  for (const fabric::Fault& fault : now.faults) status.faults.push_back(describe(fault, now.now));
  for (const Element& part : parts_of(topology(), whole)) {
    status.parts.push_back({to_string(part), now.counters(part)});
  }
  return status;
}

FaultStatus Lab::inject(const Request& request) {
  fabric::Fault fault = parse_fault(plan_.config, request.where, request.kind, request.amount);
  if (request.lasting > 0s) fault.until = request.lasting;
  if (request.down_for > 0s) fault.down_for = request.down_for;
  fabric_->inject(fault);
  const FabricStatus now = fabric_->status();
  apply_carrier_changes();
  // The fabric's copy has the defaults filled in, but a brief one may be over already.
  const bool listed =
      !now.faults.empty() && now.faults.back().where == fault.where && now.faults.back().kind == fault.kind;
  return listed ? describe(now.faults.back(), now.now) : describe(fault, Time{});
}

std::vector<FaultStatus> Lab::heal(const std::string& where) {
  std::vector<FaultStatus> healed;
  for (const fabric::Fault& fault : fabric_->heal(parse_element(where, topology()))) {
    healed.push_back(describe(fault, fault.until));
  }
  apply_carrier_changes();
  return healed;
}

HostEntry Lab::entry(const std::string& nic) const {
  const uint32_t number = parse_nic(nic, topology());
  fabric::NodeRoutes routes =
      plan_.tables.nodes.empty() ? plan::plan_node(plan_.config, number) : plan_.tables.nodes[number];
  HostEntry entry{.lab = plan_.options.name,
                  .host = routes.name,
                  .token = token_,
                  .rootless = rootless_,
                  .state_folder = state_folder_.path()};
  if (networks_) {
    entry.network_descriptor = networks_->network(number).get();
    entry.hosts_table = hosts_table(topology());
  } else {
    routes.link = fabric::NodeRoutes::Link::memory;
    routes.fabric_socket = fabric_socket_;
  }
  entry.routes = format_node_routes(routes);
  return entry;
}

}  // namespace mrc::lab

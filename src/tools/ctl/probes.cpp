#include "tools/ctl/probes.hpp"

#include <fmt/core.h>

#include <set>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "device/control/messages.hpp"
#include "device/datapath/endpoint_calls.hpp"
#include "device/datapath/progress.hpp"
#include "device/planes/peer_addresses.hpp"

namespace mrc::ctl {
namespace {

constexpr unsigned kUnroutedProbesPerPlane = 4;

// From the top, to leave the standard port to those who are to be found there.
std::unique_ptr<device::Progress> open_on_a_slot(DeviceOptions options) {
  for (unsigned slot = device::kSlotsThatCanProbe - 1;; --slot) {
    options.udp_port = device::udp_port_of_slot(slot);
    try {
      return std::make_unique<device::Progress>(options);
    } catch (const BadInput&) {
      if (slot == 0) throw;
    }
  }
}

std::set<control::Ev> default_evs(device::Datapath& datapath, const std::vector<SocketAddress>& addresses,
                                  const ProbePlan& plan) {
  device::Peer peer{.addresses = addresses, .ips = {plan.peer}};
  peer.paths = datapath.link().paths_to(peer);
  const engine::EvProfile& profile =
      peer.paths.profile ? *peer.paths.profile : *datapath.nic().config().profile;
  const auto planes = static_cast<unsigned>(addresses.size());
  const bool is_update = plan.op == wire::EndpointOp::port_status;
  const size_t most = is_update                     ? 1
                      : datapath.link().uses_srv6() ? device::kMaxEndpointRequests / planes
                                                    : kUnroutedProbesPerPlane;
  std::set<control::Ev> evs;
  for (unsigned ev = 0; ev < profile.size(); ++ev) {
    const unsigned plane = profile.plane(ev);
    if (ev - profile.first_on(plane) < most && (!is_update || (plan.ports_up & engine::port_bit(plane)) != 0))
      evs.insert(datapath.policy().name_of(peer, profile, ev));
  }
  return evs;
}

engine::EvFormat format_written(std::string_view ev) {
  using enum engine::EvFormat;
  return ev.find(':') != ev.npos ? srv6 : ev.find("0x") != ev.npos ? structured : ecmp;
}

ProbeResult tabulate(const std::vector<device::EndpointRequest>& requests,
                     const std::vector<device::EndpointResponse>& responses) {
  std::vector<std::optional<Duration>> rtts(requests.size());
  for (const device::EndpointResponse& response : responses) rtts[response.request] = response.rtt;
  std::vector<std::vector<std::string>> rows{{"EV", "RTT", "path"}};
  std::vector<Json> items;
  for (const device::EndpointRequest& request : requests) {
    const std::optional<Duration> rtt = rtts[items.size()];
    const std::vector<std::string> hops = hops_of(request.ev, request.format);
    rows.push_back(
        {to_string(request.ev, request.format), rtt ? format_duration(*rtt) : "no answer", join_hops(hops)});
    items.push_back(Json::object({{"ev", rows.back().front()},
                                  {"rtt_ns", rtt ? Json(rtt->count()) : Json()},
                                  {"path", control::json_list(hops)}}));
  }
  return {{fmt::format("{}{} of {} answered\n", format_table(rows, rows.front().size()), responses.size(),
                       requests.size()),
           Json::object({{"sent", requests.size()}, {"answered", responses.size()}, {"requests", items}})},
          requests.size(),
          responses.size()};
}

}  // namespace

ProbeResult send_probes(const ProbePlan& plan) {
  const Target target = device::describe_device(plan.device);
  target.store.require_permission();
  const std::vector<SocketAddress> peer =
      device::PeerAddresses::from_environment(device::planes_of(plan.device)).of(plan.peer, plan.udp_port);
  std::vector<device::EndpointRequest> requests;
  requests.reserve(plan.evs.size());
  for (const std::string& ev : plan.evs)
    requests.push_back({peer, format_written(ev), control::parse_ev(ev), plan.ports_up});

  const std::unique_ptr<device::Progress> progress = open_on_a_slot(plan.device);
  if (requests.empty()) {
    const std::set<control::Ev> evs = default_evs(*device::Progress::Lock(*progress), peer, plan);
    for (const control::Ev& ev : evs) requests.push_back({peer, target.formats.front(), ev, plan.ports_up});
  }
  return tabulate(requests, call_endpoints(*progress, plan.op, plan.dscp, requests, plan.timeout));
}

}  // namespace mrc::ctl

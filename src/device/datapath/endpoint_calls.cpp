#include "device/datapath/endpoint_calls.hpp"

#include <fmt/core.h>

#include <map>
#include <thread>

#include "device/datapath/survey.hpp"
#include "device/planes/peer_addresses.hpp"

namespace mrc::device {
namespace {

// So that a peer with the smallest socket buffers loses none.
constexpr size_t kRequestsAtOnce = 32;
constexpr Duration kAnswerInterval = 200us;

class EndpointBatch {
 public:
  EndpointBatch(Progress& progress, wire::EndpointOp op, std::span<const EndpointRequest> requests)
      : progress_(progress), op_(op), requests_(requests) {}
  EndpointBatch(const EndpointBatch&) = delete;
  EndpointBatch& operator=(const EndpointBatch&) = delete;
  ~EndpointBatch() {
    profiles_.clear();
    const Progress::Lock datapath(progress_);
    datapath->nic().endpoint().forget([this](uint16_t id) { return awaited_.contains(id); });
    for (const auto& [address, peer] : peers_) {
      answers_from(*datapath, peer).clear();
      datapath->peers().release(peer);
    }
    datapath->policy().tidy();
  }

  void prepare(uint8_t dscp) {
    const Progress::Lock datapath(progress_);
    const unsigned slot = datapath->link().udp_port(0) - udp_port_of_slot(0);
    if (slot >= kSlotsThatCanProbe)
      throw control::Failure(EINVAL,
                             fmt::format("answers cannot come to UDP port {}", datapath->link().udp_port(0)));
    reply_to_ = static_cast<uint8_t>(slot + 1);
    for (const EndpointRequest& request : requests_) {
      const size_t planes = datapath->planes().size();
      if (request.ev.plane >= planes || request.peer.size() != planes)
        throw control::Failure(EINVAL, fmt::format("a request does not fit the device's {} ports", planes));
      profiles_.push_back(profile_for(request));
      if (!peers_.contains(request.peer.front().text())) add_peer(*datapath, request, dscp);
    }
    datapath->policy().admit_probes(profiles_);
  }

  // Answers are taken in by whoever runs the datapath, at once, so sleeping here adds nothing to an RTT.
  std::vector<EndpointResponse> run(Duration timeout) {
    const Time end = monotonic_now() + std::min<Duration>(timeout, 24h);
    for (size_t sent = 0;; std::this_thread::sleep_for(kAnswerInterval)) {
      Progress::Lock datapath(progress_);
      collect(*datapath);
      if (sent == requests_.size() && (responses_.size() == sent || monotonic_now() >= end))
        return responses_;
      for (const size_t last = std::min(sent + kRequestsAtOnce, requests_.size()); sent < last; ++sent)
        call(*datapath, sent);
      datapath.send(monotonic_now());
    }
  }

 private:
  static engine::EvProfile::Pointer profile_for(const EndpointRequest& request) {
    try {
      return engine::EvProfile::listed(request.format, {{request.ev.value, request.ev.plane}});
    } catch (const BadInput&) {
      throw control::Failure(
          EINVAL, fmt::format("{} is too wide for its format", to_string(request.ev, request.format)));
    }
  }

  void add_peer(Datapath& datapath, const EndpointRequest& request, uint8_t dscp) {
    const engine::PeerId id = peers_[request.peer.front().text()] = datapath.peers().acquire(0, request.peer);
    Peer& peer = datapath.peers()[id];
    peer.role = Peer::Role::probed;
    peer.dscp = dscp;
    try {
      peer.paths = datapath.link().paths_to(peer);
    } catch (const Error& error) {
      throw control::Failure(EHOSTUNREACH, error.what());
    }
  }

  void call(Datapath& datapath, size_t index) {
    const EndpointRequest& request = requests_[index];
    const std::optional<uint16_t> id =
        datapath.nic().endpoint().call({.peer = peers_.at(request.peer.front().text()),
                                        .op = op_,
                                        .profile = profiles_[index],
                                        .vendor_info = reply_to_,
                                        .ports_up = request.ports_up});
    if (id) awaited_[*id] = index;
  }

  void collect(Datapath& datapath) {
    std::vector<engine::EndpointAnswer> answers;
    for (const auto& [address, peer] : peers_) {
      for (const auto& answer : std::exchange(answers_from(datapath, peer), {})) answers.push_back(answer);
    }
    std::stable_sort(answers.begin(), answers.end(), [](auto& a, auto& b) { return a.arrived < b.arrived; });
    for (const engine::EndpointAnswer& answer : answers) {
      if (const auto request = awaited_.extract(answer.id))
        responses_.push_back({request.mapped(), answer.port, answer.rtt, answer.without_service_time});
    }
  }

  Progress& progress_;
  wire::EndpointOp op_;
  std::span<const EndpointRequest> requests_;
  uint8_t reply_to_ = 0;
  std::map<std::string, engine::PeerId> peers_;
  std::vector<engine::EvProfile::Pointer> profiles_;  // one for each request
  std::map<uint16_t, size_t> awaited_;
  std::vector<EndpointResponse> responses_;
};

}  // namespace

std::vector<EndpointResponse> call_endpoints(Progress& progress, wire::EndpointOp op, uint8_t dscp,
                                             std::span<const EndpointRequest> requests, Duration timeout) {
  if (requests.size() > kMaxEndpointRequests)
    throw control::Failure(E2BIG,
                           fmt::format("at most {} requests can be sent at once", kMaxEndpointRequests));
  if (dscp > 63) throw control::Failure(EINVAL, fmt::format("DSCP {} does not exist: the last is 63", dscp));
  EndpointBatch batch(progress, op, requests);
  batch.prepare(dscp);
  return batch.run(timeout);
}

}  // namespace mrc::device

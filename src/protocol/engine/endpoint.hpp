#pragma once

#include <cstdint>
#include <optional>

#include "base/core/ring.hpp"
#include "protocol/engine/nic_state.hpp"

namespace mrc::engine {

// An EV probe or a port status update.
struct EndpointCall {
  PeerId peer = 0;
  wire::EndpointOp op = wire::EndpointOp::ev_probe;
  EvProfile::Pointer profile;  // null: the NIC's
  uint16_t ev = 0;
  uint16_t filler_size = 0;                                        // see wire::EndpointRequest
  wire::TrafficClass traffic_class = wire::TrafficClass::no_trim;  // an update always goes as control
  bool report_answer = true;
  uint8_t vendor_info = 0;
  std::optional<PortMask> ports_up;  // for an update to state, in place of the truth
  uint64_t filler = 0;               // where its bytes are, until it has been sent; 0 for zeros
};

struct EndpointAnswer {
  uint16_t id = 0;
  PeerId peer = 0;
  uint8_t port = 0;  // that the request left by
  Duration rtt{};
  Time arrived{};
  bool without_service_time = false;
};

// The operations that belong to the NIC rather than to a QP. Nothing here is resent.
class Endpoint {
 public:
  explicit Endpoint(NicState& nic) : nic_(nic), next_id_(static_cast<uint16_t>(mix(nic.config.seed))) {}

  // Returns the request's id, or nothing if the EV does not exist or too many calls wait.
  std::optional<uint16_t> call(EndpointCall call);
  std::optional<EndpointAnswer> poll_answer();
  // Stops waiting for the answers to the requests for which is_given_up(id) holds.
  template <class Predicate>
  void forget(Predicate is_given_up) {
    Ring<Outstanding> kept;
    while (const std::optional<Outstanding> request = outstanding_.take_front()) {
      if (!is_given_up(request->id)) kept.push_back(*request);
    }
    outstanding_ = std::move(kept);
  }

  // For a port status update, returns the ports that the peer says it has.
  std::optional<PortMask> on_packet(Time now, const Incoming& in);

  bool has_packets() const { return !outbox_.empty(); }
  bool next_packet(Time now, PortMask ready, Outgoing& out);

  size_t heap_bytes() const {
    return outbox_.heap_bytes() + outstanding_.heap_bytes() + answers_.heap_bytes();
  }

 private:
  struct Message {
    EndpointCall call;
    std::optional<Echo> echo;  // makes it a response
    uint16_t id = 0;
  };
  struct Outstanding {
    Time sent{};
    PeerId peer = 0;
    uint16_t id = 0;
    uint8_t port = 0;
  };

  void on_response(Time now, const Incoming& in, const wire::EndpointResponse& response);
  void fill(Time now, const Message& message, Outgoing& out);

  NicState& nic_;
  Ring<Message> outbox_;
  Ring<Outstanding> outstanding_;
  Ring<EndpointAnswer> answers_;
  uint16_t next_id_;
};

}  // namespace mrc::engine

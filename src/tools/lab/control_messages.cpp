#include "tools/lab/control_messages.hpp"

#include "base/text/message.hpp"

namespace mrc::lab {

constexpr const char* kOtherVersion =
    "the lab and this command do not understand each other; are they two versions of mrc?";

static void fields(auto& visit, Request& request) {
  MRC_FIELDS(visit, request.verb, request.where, request.kind, request.amount, request.lasting,
             request.down_for);
}
static void fields(auto& visit, FaultStatus& fault) {
  MRC_FIELDS(visit, fault.where, fault.kind, fault.description, fault.remaining);
}
static void fields(auto& visit, HostStatus& host) {
  MRC_FIELDS(visit, host.name, host.addresses, host.carrier);
}
static void fields(auto& visit, ElementCounters& sum) {
  MRC_FIELDS(visit, sum.packets, sum.bytes, sum.marked, sum.trimmed, sum.overflowed, sum.no_carrier, sum.lost,
             sum.peak_queue, sum.from_nics, sum.from_nics_bytes, sum.to_nics, sum.to_nics_bytes,
             sum.unroutable, sum.undelivered);
}
static void fields(auto& visit, NamedCounters& named) { MRC_FIELDS(visit, named.where, named.counters); }
static void fields(auto& visit, CaptureStatus& capture) {
  MRC_FIELDS(visit, capture.path, capture.packets, capture.limit, capture.error);
}
static void fields(auto& visit, LabStatus& lab) {
  MRC_FIELDS(visit, lab.name, lab.file, lab.link, lab.forwarding, lab.process, lab.uptime, lab.planes,
             lab.leaves, lab.spines, lab.cores, lab.link_rate, lab.hosts, lab.faults, lab.total, lab.parts,
             lab.capture, lab.state_folder);
}
static void fields(auto& visit, HostEntry& entry) {
  MRC_FIELDS(visit, entry.lab, entry.host, entry.token, entry.routes, entry.network_descriptor,
             entry.rootless, entry.hosts_table, entry.state_folder);
}
static void fields(auto& visit, Reply& reply) {
  MRC_FIELDS(visit, reply.error, reply.bad_input, reply.status, reply.changed, reply.entry);
}

Reply Reply::failure(const std::exception& error) {
  return {.error = error.what(), .bad_input = dynamic_cast<const BadInput*>(&error) != nullptr};
}

void Reply::check() const {
  if (bad_input) throw BadInput(error);
  if (!error.empty()) throw Error(error);
}

std::string encode(const Request& request) { return encode_message(request); }
std::string encode(const Reply& reply) { return encode_message(reply); }
Request decode_request(const std::string& line) { return decode_message<Request>(line, kOtherVersion); }
Reply decode_reply(const std::string& line) { return decode_message<Reply>(line, kOtherVersion); }

}  // namespace mrc::lab

#include "tools/lab/control_messages.hpp"

#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<mrc::Duration> {
  static void to_json(json& tree, mrc::Duration span) { tree = span.count(); }
  static void from_json(const json& tree, mrc::Duration& span) { span = mrc::Duration{tree.get<int64_t>()}; }
};

namespace mrc::lab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, verb, where, kind, amount, lasting, down_for)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FaultStatus, where, kind, description, remaining)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostStatus, name, addresses, carrier)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ElementCounters, packets, bytes, marked, trimmed, overflowed, no_carrier,
                                   lost, peak_queue, from_nics, from_nics_bytes, to_nics, to_nics_bytes,
                                   unroutable, undelivered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamedCounters, where, counters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaptureStatus, path, packets, limit, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LabStatus, name, file, link, forwarding, process, uptime, planes, leaves,
                                   spines, cores, link_rate, hosts, faults, total, parts, capture,
                                   state_folder)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostEntry, lab, host, token, routes, network_descriptor, rootless,
                                   hosts_table, state_folder)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, error, bad_input, status, changed, entry)

namespace {

std::string line_of(const nlohmann::json& tree) {
  return tree.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <class Message>
Message decode(const std::string& line) {
  try {
    return nlohmann::json::parse(line).get<Message>();
  } catch (const nlohmann::json::exception&) {
    throw Error("the lab and this command do not understand each other; are they two versions of mrc?");
  }
}

}  // namespace

Reply Reply::failure(const std::exception& error) {
  return {.error = error.what(), .bad_input = dynamic_cast<const BadInput*>(&error) != nullptr};
}

void Reply::check() const {
  if (bad_input) throw BadInput(error);
  if (!error.empty()) throw Error(error);
}

std::string encode(const Request& request) { return line_of(request); }
std::string encode(const Reply& reply) { return line_of(reply); }
Request decode_request(const std::string& line) { return decode<Request>(line); }
Reply decode_reply(const std::string& line) { return decode<Reply>(line); }

}  // namespace mrc::lab

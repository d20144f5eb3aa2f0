#include "tools/watch/event_log.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <ctime>

#include "base/text/words.hpp"
#include "device/control/messages.hpp"

namespace mrc::watch {
namespace {

std::string rfc3339(Duration unix_time) {
  const time_t seconds = unix_time / 1s;
  tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, unix_time % 1s / 1us);
}

}  // namespace

ctl::View view_event(const control::PathEvent& event, const IpAddress& device) {
  control::Ev route{event.ev.plane};
  std::copy(event.destination.begin(), event.destination.end(), route.value.begin());
  std::vector<std::string> hops = ctl::hops_of(route, event.format);
  const std::string plane = fmt::format("p{}", event.ev.plane);
  const std::string what = event.whole_plane ? "all of " + plane
                           : hops.empty()    ? to_string(event.ev, event.format)
                                             : ctl::join_hops(hops);
  if (hops.empty()) hops = {plane};
  const std::string time = rfc3339(event.unix_time);
  const std::string from = ctl::host_name(to_string(device));
  const std::string to = ctl::host_name(event.peer);
  return {fmt::format(
              "{}  {} to {}  process {} QP {}  {}  {}{}\n", time, from, to, event.process, event.qp,
              event.good ? "good" : "bad ", what,
              event.dropped != 0 ? fmt::format("  (after {} dropped)", counted(event.dropped, "event")) : ""),
          Json::object({{"time", time}, {"from", from}, {"to", to}, {"path", control::json_list(hops)}})
              .with(to_json(event))};
}

EventLog::EventLog(const std::vector<ctl::Target>& targets) {
  for (const ctl::Target& target : targets) sources_.emplace_back(target.store);
}

std::optional<ctl::View> EventLog::take() {
  for (size_t left = sources_.size(); left > 0; --left) {
    Source& source = sources_[turn_++ % sources_.size()];
    if (const std::optional<control::PathEvent> event = source.events.next())
      return view_event(*event, source.device);
  }
  return std::nullopt;
}

std::optional<ctl::View> EventLog::next(Duration timeout) {
  if (std::optional<ctl::View> event = take()) return event;
  std::vector<pollfd> watched;
  watched.reserve(sources_.size());
  for (const Source& source : sources_) watched.push_back({source.events.descriptor(), POLLIN});
  poll(watched.data(), watched.size(), static_cast<int>(timeout / 1ms) + 1);
  return take();
}

}  // namespace mrc::watch

#include "sim/scenario/transport.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/scenario/values.hpp"

namespace mrc::scenario {
namespace {

constexpr uint16_t kMostEvs = 512;
constexpr uint32_t kMostQpsOfFlow = 1024;
constexpr uint32_t kLargestWindow = 1 << 30;

void read_evs(const Setting& table, MrcSettings& settings) {
  if (const auto evs = table.find("evs")) settings.evs = evs->integer<uint16_t>(1, kMostEvs);
  const auto room = static_cast<uint16_t>(kMostEvs - settings.evs);
  settings.spare_evs = std::min(settings.spare_evs, room);
  if (const auto spares = table.find("spare_evs")) {
    settings.spare_evs = spares->integer<uint16_t>(0, kMostEvs);
    if (settings.spare_evs > room) {
      spares->fail(fmt::format("a QP has at most {} EVs, and {} are active; write 0 to {}", kMostEvs,
                               settings.evs, room));
    }
  }
}

void read_device(const Setting& table, MrcSettings& settings) {
  const auto read_short_time = [&](std::string_view key, Duration& time) {
    const auto setting = table.find(key);
    if (!setting) return;
    time = setting->duration();
    if (time > 1s) setting->fail("out of range; the most is 1s");
  };
  if (const auto measure = table.find("measure_rate")) settings.measure_rate = measure->boolean();
  if (const auto burst = table.find("burst")) settings.burst = burst->integer<uint32_t>(1, 1024);
  read_short_time("jitter", settings.jitter);
  read_short_time("burst_time", settings.burst_time);
}

void read_algorithms(const Setting& table, MrcSettings& settings) {
  if (const auto name = table.find("congestion"))
    settings.congestion = static_cast<engine::ControllerId>(name->choice(engine::controller_names()));
  if (const auto name = table.find("balancing"))
    settings.balancing = static_cast<engine::BalancerId>(name->choice(engine::balancer_names()));
  if (const auto nscc = table.find("nscc"); nscc && !nscc->boolean()) {
    const engine::ControllerId none = engine::controller_named("none");
    if (table.find("congestion") && settings.congestion != none) {
      nscc->fail(
          fmt::format("false turns congestion control off, but transport.congestion is \"{}\"; keep one",
                      name_of(settings.congestion)));
    }
    settings.congestion = none;
  }
}

MrcSettings read_mrc(const Setting& table) {
  MrcSettings settings;
  const auto read_flag = [&](std::string_view key, bool& flag) {
    if (const auto setting = table.find(key)) flag = setting->boolean();
  };
  read_flag("spraying", settings.spraying);
  read_flag("ecn_steering", settings.ecn_steering);
  read_flag("fate_sharing", settings.fate_sharing);
  read_flag("timestamps", settings.timestamps);
  read_algorithms(table, settings);
  read_evs(table, settings);
  read_device(table, settings);
  if (const auto window = table.find("window"))
    settings.window = static_cast<uint32_t>(read_size(*window, 1, kLargestWindow));
  if (const auto mpr = table.find("mpr")) settings.mpr = mpr->integer<uint8_t>(1, 255);
  if (const auto interval = table.find("sack_interval"))
    settings.sack_interval = static_cast<uint32_t>(read_size(*interval, 1, kLargestWindow));
  return settings;
}

}  // namespace

Transport read_transport(const Setting& table) {
  for (const std::string_view key : {"trimming", "ecn", "mtu", "forwarding"}) {
    if (const auto misplaced = table.find(key))
      misplaced->fail(fmt::format("this belongs in [fabric], as fabric.{}", key));
  }
  for (const std::string_view key : {"pfc", "dcqcn"}) {
    if (const auto misplaced = table.find(key))
      misplaced->fail(fmt::format("this belongs in [transport.roce], as transport.roce.{}", key));
  }
  table.allow_only({"kind",         "qps",          "timeout",      "congestion", "balancing",
                    "spraying",     "ecn_steering", "fate_sharing", "nscc",       "timestamps",
                    "evs",          "spare_evs",    "window",       "mpr",        "sack_interval",
                    "measure_rate", "jitter",       "burst",        "burst_time", "roce"});
  Transport transport{.mrc = read_mrc(table)};
  if (const auto kind = table.find("kind"))
    transport.kind = static_cast<TransportKind>(kind->choice({"mrc", "roce"}));
  if (const auto qps = table.find("qps")) transport.qps = qps->integer<uint32_t>(1, kMostQpsOfFlow);
  if (const auto timeout = table.find("timeout")) transport.timeout = read_time(*timeout, 1ms);
  if (const auto roce = table.find("roce")) transport.roce = read_roce(*roce);
  return transport;
}

}  // namespace mrc::scenario

// What people type as one word: quantities, and the names of elements, EVs and addresses.

#include <cmath>
#include <cstdlib>

#include "base/core/mac_address.hpp"
#include "base/core/units.hpp"
#include "device/control/ev.hpp"
#include "fabric/model/config.hpp"
#include "target.hpp"

namespace mrc::fuzz::quantities {
namespace {

// The C library reads the number, and the parser says only what one of the unit is worth.
template <class Parse>
void check_value(std::string_view text, double value, const Parse& parse) {
  const std::string whole(text);
  char* unit = nullptr;
  const double number = std::strtod(whole.c_str(), &unit);
  const double expected = number == 0 ? 0 : number * parse(std::string("1") + unit);
  MRC_CHECK(std::isfinite(value) && value >= 0 && std::abs(value - expected) <= 1e-9 * expected);
}

// What is printed can be typed in again, unless rounding took it past the limit or to a fraction.
template <class Parse>
void check_printed(const std::string& printed, double value, const Parse& parse) {
  if (const auto again = accepted([&] { return parse(printed); }))
    MRC_CHECK(std::abs(*again - value) <= 0.0051 * value);
}

void check_quantities(std::string_view text) {
  const auto size = [](std::string_view word) { return static_cast<double>(parse_size(word)); };
  const auto span = [](std::string_view word) { return static_cast<double>(parse_duration(word).count()); };
  if (const auto bytes = accepted([&] { return size(text); })) {
    check_value(text, *bytes, size);
    check_printed(format_size(parse_size(text)), *bytes, size);
  }
  if (const auto nanoseconds = accepted([&] { return span(text); })) {
    check_value(text, *nanoseconds, span);
    check_printed(format_duration(parse_duration(text)), *nanoseconds, span);
  }
  if (const auto rate = accepted([&] { return parse_rate(text); })) {
    check_value(text, *rate, parse_rate);
    check_printed(format_rate(*rate), *rate, parse_rate);
  }
  if (const auto share = accepted([&] { return parse_share(text); })) {
    check_value(text, *share, parse_share);
    MRC_CHECK(*share <= 1);
  }
  if (const auto ratio = accepted([&] { return fabric::parse_ratio(text); }))
    MRC_CHECK(std::isfinite(*ratio) && *ratio > 0);
}

void check_fabric_names(std::string_view text) {
  static const fabric::FabricConfig config{
      fabric::Topology({.nics = 30, .tiers = 3, .nics_per_leaf = 4, .bundle = 2, .leaves_per_pod = 2})};
  const fabric::Topology& topology = config.topology;
  if (const auto element = accepted([&] { return parse_element(text, topology); })) {
    MRC_CHECK(parse_element(to_string(*element), topology) == *element);
    for (const fabric::PortId port : links_of(topology, *element))
      MRC_CHECK(topology.peer(port) && contains(topology, *element, link_element(topology, port)));
  }
  if (const auto nic = accepted([&] { return parse_nic(text, topology); })) MRC_CHECK(*nic < topology.nics());

  const size_t space = std::min(text.find(' '), text.size());
  const std::string_view amount = text.substr(std::min(space + 1, text.size()));
  if (const auto fault =
          accepted([&] { return parse_fault(config, "p0.leaf1", text.substr(0, space), amount); })) {
    fabric::Faults faults(topology);
    faults.inject(*fault);
    MRC_CHECK(faults.next_change(1h) > 1h && !to_string(*fault).empty());
  }
}

void check_addresses(std::string_view text) {
  if (const auto address = parse_ip_address(text))
    MRC_CHECK(parse_ip_address(to_string(*address)) == address);
  if (const auto mac = parse_mac(text)) MRC_CHECK(parse_mac(format_mac(*mac)) == mac);
  if (const auto ev = accepted([&] { return control::parse_ev(text); }))
    MRC_CHECK(control::parse_ev(to_string(*ev, control::EvFormat::srv6)) == *ev);
}

void test(std::string_view text) {
  check_quantities(text);
  check_fabric_names(text);
  check_addresses(text);
}

Seeds seeds() {
  constexpr std::string_view kSamples =
      "4096|1.5MiB|2e3 "
      "kB|500ns|1.5µs|5min|100Gb/s|12.5GB/s|1Tbit/s|0.1%|2:1|all|p0|nic7.p0|p0.leaf5-spine8.link1|"
      "p0.spine3-core1|p0.leaf5.optic0|loss 5%|slow 1Gbps|flap 2s|reboot 1h|down|silent|10.0.0.1|fd00::1|"
      "02:00:00:00:00:ff|p0/49152|p0/0x0001c000|p1/5f00:2:400:801::+5f00:2::";
  Seeds seeds(1);
  for (const char letter : kSamples) {
    if (letter == '|') seeds.emplace_back();
    if (letter != '|') seeds.back() += letter;
  }
  return seeds;
}

}  // namespace
}  // namespace mrc::fuzz::quantities

const mrc::fuzz::Target mrc::fuzz::kQuantities{"quantities", quantities::test, quantities::seeds, 96, true};

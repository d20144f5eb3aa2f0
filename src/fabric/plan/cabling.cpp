#include "fabric/plan/cabling.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/core/suggest.hpp"
#include "base/text/csv_reader.hpp"
#include "fabric/model/element.hpp"

namespace mrc::plan {
namespace {

constexpr uint64_t kRowsInStep = 4096;

// A NIC is one device, and its ports are the planes.
uint32_t device_port(fabric::PortId end) {
  return end.node.tier == fabric::Tier::nic ? end.node.plane : end.number;
}

uint32_t optic_at(const fabric::Topology& topology, fabric::PortId end) {
  return device_port(end) / topology.links_per_optic();
}

void write_end(const fabric::Topology& topology, fabric::PortId end, CsvWriter& csv) {
  if (end.node.tier == fabric::Tier::nic) {
    csv.count(end.node.index, "nic");
  } else {
    csv.word(to_string(end.node));
  }
  csv.count(device_port(end)).count(optic_at(topology, end));
}

class EndColumns {
 public:
  EndColumns(const CsvReader& csv, const std::string& end)
      : csv_(csv),
        device_(csv.column(end)),
        port_(csv.column(end + "_port")),
        optic_(csv.find_column(end + "_optic")) {}

  fabric::PortId read(const fabric::Topology& topology) const {
    using Kind = fabric::Element::Kind;
    fabric::Element device;
    try {
      device = parse_element(csv_.text(device_), topology);
    } catch (const BadInput& error) {
      csv_.fail(error.what());
    }
    const bool is_nic = device.kind == Kind::nic;
    if (!is_nic && (device.kind != Kind::node || device.node.tier == fabric::Tier::nic))
      csv_.fail(fmt::format("{} is neither a NIC nor a switch", to_string(device)));
    const double port = csv_.number(port_);
    if (port < 0 || port != std::floor(port) ||
        port >= (is_nic ? topology.planes() : topology.ports(device.node.tier)))
      csv_.fail(fmt::format("{} has no port {}", to_string(device), port));
    if (!is_nic) return {device.node, static_cast<uint32_t>(port)};
    return {{fabric::Tier::nic, static_cast<uint8_t>(port), device.node.index}};
  }

  bool has_other_optic(uint32_t optic) const { return optic_ && csv_.number(*optic_) != optic; }

 private:
  const CsvReader& csv_;
  size_t device_;
  size_t port_;
  std::optional<size_t> optic_;
};

std::string end_name(fabric::PortId end) {
  return end.node.tier == fabric::Tier::nic ? to_string(end.node)
                                            : fmt::format("{} port {}", to_string(end.node), end.number);
}

}  // namespace

void write_cabling(const fabric::Topology& topology, CsvWriter& csv, const Progress& progress) {
  csv.words({"link", "from", "from_port", "from_optic", "to", "to_port", "to_optic"}).end_row();
  for (uint64_t number = 0; number < topology.link_count(); ++number) {
    if (number % kRowsInStep == 0) progress("cabling", number, topology.link_count());
    const fabric::PortId lower = topology.link_at(number);
    csv.word(to_string(link_element(topology, lower)));
    write_end(topology, lower, csv);
    write_end(topology, topology.peer(lower).value_or(lower), csv);
    csv.end_row();
  }
}

void check_cabling(const fabric::Topology& topology, const std::filesystem::path& file,
                   const std::function<void(std::string)>& report, const Progress& progress) {
  CsvReader csv(file);
  const EndColumns from_columns(csv, "from");
  const EndColumns to_columns(csv, "to");
  const std::optional<size_t> name_column = csv.find_column("link");
  // Those who lay the cables go by these too.
  const auto check_labels = [&](fabric::PortId from, fabric::PortId to) {
    const std::string name = to_string(link_element(topology, from));
    if (name_column && csv.text(*name_column) != name)
      report(fmt::format("the cabling calls {} {}", name, in_quotes(csv.text(*name_column))));
    if (from_columns.has_other_optic(optic_at(topology, from)) ||
        to_columns.has_other_optic(optic_at(topology, to)))
      report(fmt::format("the cabling has {} in the wrong optic", name));
  };
  std::vector<bool> listed(topology.link_count());
  for (uint64_t rows = 0; csv.next_row(); ++rows) {
    if (rows % kRowsInStep == 0) progress("cabling", rows, topology.link_count());
    const fabric::PortId from = from_columns.read(topology);
    const fabric::PortId to = to_columns.read(topology);
    const std::optional<fabric::PortId> planned = topology.peer(from);
    if (planned != to) {
      report(fmt::format("the cabling joins {} to {}, but it {}", end_name(from), end_name(to),
                         planned ? "belongs on " + end_name(*planned) : "should be unwired"));
    } else if (listed[topology.link_number(from)]) {
      report(fmt::format("the cabling has {} twice", to_string(link_element(topology, from))));
    } else {
      check_labels(from, to);
    }
    if (planned) listed[topology.link_number(from)] = true;
  }
  for (uint64_t number = 0; number < listed.size(); ++number) {
    if (!listed[number])
      report(
          fmt::format("the cabling lacks {}", to_string(link_element(topology, topology.link_at(number)))));
  }
}

}  // namespace mrc::plan

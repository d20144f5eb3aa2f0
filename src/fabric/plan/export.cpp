#include "fabric/plan/export.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/core/mac_address.hpp"
#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "base/text/whole_file.hpp"
#include "base/text/words.hpp"
#include "fabric/model/element.hpp"
#include "fabric/plan/cabling.hpp"
#include "fabric/plan/linux_batch.hpp"
#include "fabric/plan/node_plan.hpp"
#include "fabric/plan/sonic_config.hpp"

namespace mrc::plan {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kParts{"cabling", "usids", "nodes", "linux", "sonic"};

void write_usids(const fabric::Topology& topology, CsvWriter& csv, const Progress& progress) {
  const auto start_row = [&](const std::string& element, std::string_view kind,
                             wire::Usid usid) -> CsvWriter& {
    return csv.word(element)
        .word(kind)
        .word(fmt::format("{:#06x}", usid))
        .word(to_string(usid_prefix(topology, usid)));
  };
  csv.words({"element", "kind", "usid", "prefix", "mac", "address"}).end_row();
  for (uint32_t number = 0; number < topology.switch_count(); ++number) {
    const fabric::Node node = topology.switch_at(number);
    start_row(to_string(node), "uN", node_usid(topology, node)).word(format_mac(mac_address(node)));
    csv.empty().end_row();
  }
  // A port's uA is the same in every switch of its plane.
  const uint32_t ports =
      topology.spines() == 0
          ? 0
          : std::max({topology.ports(fabric::Tier::leaf), topology.ports(fabric::Tier::spine),
                      topology.ports(fabric::Tier::core)});
  for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
    for (uint32_t port = 0; port < std::min(ports, fabric::kAdjacencyPorts); ++port) {
      const wire::Usid usid = fabric::adjacency_usid({{.plane = static_cast<uint8_t>(plane)}, port});
      start_row(fmt::format("p{}.port{}", plane, port), "uA", usid).empty().empty().end_row();
    }
  }
  for (uint32_t nic = 0; nic < topology.nics(); ++nic) {
    progress("uSIDs", nic, topology.nics());
    for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
      const fabric::Node node{fabric::Tier::nic, static_cast<uint8_t>(plane), nic};
      start_row(to_string(node), "downlink", node_usid(topology, node)).word(format_mac(mac_address(node)));
      csv.word(to_string(nic_address(topology, nic, plane))).end_row();
    }
  }
}

class Exporter {
 public:
  Exporter(const fabric::FabricConfig& config, const ExportOptions& options, const Progress& progress)
      : config_(config),
        options_(options),
        progress_(progress),
        layout_{options.folder},
        done_{options.folder} {}

  Exported run(const std::string& scenario) {
    try {
      open_folder();
      // These come first because they can still refuse the fabric, SONiC's for more causes.
      if (wants("sonic")) write_tables(Dialect::sonic);
      if (wants("linux")) write_tables(Dialect::linux_batch);
      if (wants("nodes")) write_nodes();
      if (wants("cabling")) write_csv(layout_.cabling(), write_cabling);
      if (wants("usids")) write_csv(layout_.usids(), write_usids);
      write_file(layout_.scenario(), scenario);  // last, so that it marks a whole export
    } catch (...) {
      std::error_code ignored;
      for (const fs::path& path : filled_) remove_all(path, ignored);
      for (const fs::path& path : opened_) remove(path, ignored);
      throw;
    }
    return done_;
  }

 private:
  bool wants(std::string_view part) const {
    return options_.parts.empty() || std::count(options_.parts.begin(), options_.parts.end(), part) > 0;
  }

  void open_folder() {
    std::error_code error;
    fs::path path;
    for (const fs::path& step : layout_.root) {
      if (create_directory(path /= step, error)) opened_.insert(opened_.begin(), path);
      if (error == std::errc::file_exists) error = make_error_code(std::errc::not_a_directory);
      if (error) break;
    }
    if (!error && access(layout_.root.c_str(), W_OK | X_OK) != 0)
      error.assign(errno, std::generic_category());
    const bool is_free = !error && fs::is_empty(layout_.root, error);
    if (!is_free) {
      throw BadInput(fmt::format("cannot export to '{}': {}", options_.folder,
                                 error ? error.message() : "it is not empty; name a new folder"));
    }
  }

  void make_folder(const fs::path& path) {
    std::error_code error;
    if (!create_directory(path, error))
      throw Error(fmt::format("cannot make '{}': {}", path.string(), error ? error.message() : "it exists"));
    filled_.push_back(path);
  }

  void write_file(const fs::path& path, std::string_view text) {
    WholeFile file(path);
    file.write(text);
    file.commit();
    ++done_.files;
    done_.bytes += text.size();
  }

  void write_csv(const fs::path& path, void (*write)(const fabric::Topology&, CsvWriter&, const Progress&)) {
    WholeFile file(path);
    CsvWriter csv([&](std::string_view text) {
      file.write(text);
      done_.bytes += text.size();
    });
    write(config_.topology, csv, progress_);
    csv.flush();
    file.commit();
    filled_.push_back(path);
    ++done_.files;
  }

  void write_tables(Dialect dialect) {
    const fabric::Topology& topology = config_.topology;
    const bool sonic = dialect == Dialect::sonic;
    make_folder(layout_.tables(dialect));
    for (uint32_t number = 0; number < topology.switch_count(); ++number) {
      progress_(sonic ? "SONiC tables" : "Linux tables", number, topology.switch_count());
      const fabric::Node node = topology.switch_at(number);
      const fabric::SwitchTable table = make_switch_table(topology, node, config_.forwarding);
      write_file(layout_.table(dialect, node),
                 sonic ? format_sonic_config(config_, node, table)
                       : format_linux_batch(table, to_string(node), link_mtu(config_)));
    }
  }

  void write_nodes() {
    make_folder(layout_.nodes());
    for (uint32_t nic = 0; nic < config_.topology.nics(); ++nic) {
      progress_("route files", nic, config_.topology.nics());
      write_file(layout_.node(nic), format_node_routes(plan_node(config_, nic)));
    }
  }

  const fabric::FabricConfig& config_;
  const ExportOptions& options_;
  const Progress& progress_;
  Layout layout_;
  Exported done_;
  std::vector<fs::path> opened_;  // the folder and then its parents, where they were missing
  std::vector<fs::path> filled_;  // in the folder
};

}  // namespace

std::string Exported::text() const {
  return fmt::format("Exported {} ({}) to {}\n", counted(files, "file"), format_size(bytes), folder);
}

Json Exported::json() const { return Json::object({{"folder", folder}, {"files", files}, {"bytes", bytes}}); }

Exported export_fabric(const std::string& scenario, const std::string& origin, const ExportOptions& options,
                       const Progress& progress) {
  for (const std::string& part : options.parts) {
    if (std::find(kParts.begin(), kParts.end(), part) == kParts.end())
      throw BadInput(fmt::format("{} is no part of an export; {}", in_quotes(part), suggest(part, kParts)));
  }
  const Setting file = Setting::parse(scenario, origin);
  const fabric::FabricConfig config = fabric::read_fabric(file);
  if (config.forwarding != fabric::Forwarding::srv6)
    file.get("fabric").get("forwarding").fail("only \"srv6\" can be exported");
  return Exporter(config, options, progress).run(scenario);
}

}  // namespace mrc::plan

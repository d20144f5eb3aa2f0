#include "fabric/plan/linux_batch.hpp"

#include <fmt/format.h>  // with core.h alone, clang asks for a symbol that g++ has named otherwise

#include <algorithm>
#include <array>
#include <iterator>

#include "base/core/mac_address.hpp"
#include "base/core/suggest.hpp"
#include "fabric/plan/table_builder.hpp"
#include "softmrc/error.hpp"

namespace mrc::plan {
namespace {

// Each command is spelt once, for writing and for reading.
constexpr std::string_view kLinkCommand = "link set {} address {} mtu {} up";
constexpr std::string_view kNeighbourCommand = "neighbour replace {} lladdr {} dev {}";
constexpr std::string_view kOnLinkCommand = "route replace {} dev {}";
constexpr std::string_view kForwardCommand = "route replace {} via {} dev {}";
// A line of `ip -batch` has too few words for a leaf's uplinks, so each takes a line.
constexpr std::string_view kAppendCommand = "route append {} via {} dev {}";
constexpr std::string_view kDiscardCommand = "route replace blackhole {}";
constexpr std::string_view kShiftCommand =
    "route replace {} encap seg6local action End flavors next-csid lblen 32 nflen 16 dev {}";
constexpr std::string_view kAdjacencyCommand =
    "route replace {} encap seg6local action End.X nh6 {} flavors next-csid lblen 32 nflen 16 dev {}";

// End.X looks its next hop up in the routing table, so a link-local address would not name the port.
std::string gateway_on(uint32_t port) { return fmt::format("fd00::{}:1", port); }
std::string interface_of(uint32_t port) { return fmt::format("port{}", port); }

template <class... Values>
void add_command(std::string& text, fmt::format_string<const Values&...> form, const Values&... values) {
  fmt::format_to(std::back_inserter(text), form, values...);
  text += '\n';
}

void add_route(std::string& text, const fabric::TableEntry& entry) {
  using Action = fabric::TableEntry::Action;
  const std::string prefix = to_string(entry.prefix);
  const uint32_t first = entry.ports.first;
  switch (entry.action) {
    case Action::discard: return add_command(text, kDiscardCommand, prefix);
    case Action::shift: return add_command(text, kShiftCommand, prefix, interface_of(0));
    case Action::shift_and_forward:
      return add_command(text, kAdjacencyCommand, prefix, gateway_on(first), interface_of(first));
    case Action::forward: break;
  }
  add_command(text, kForwardCommand, prefix, gateway_on(first), interface_of(first));
  for (uint32_t port = first + 1; port < first + entry.ports.count; ++port)
    add_command(text, kAppendCommand, prefix, gateway_on(port), interface_of(port));
}

using Words = std::vector<std::string_view>;

void split_words(std::string_view line, Words& words) {
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; };
  constexpr size_t kMostWords = 32;  // more than any command has
  words.clear();
  for (const char* at = line.begin(); (at = std::find_if_not(at, line.end(), is_blank)) != line.end();) {
    if (words.size() == kMostWords) return;
    const char* end = std::find_if(at, line.end(), is_blank);
    words.emplace_back(at, end);
    at = end;
  }
}

class BatchReader {
 public:
  BatchReader(uint32_t ports, uint32_t mtu) : table_(ports, mtu, "port"), on_link_(ports) {}

  void read(std::string_view line) {
    if (line.find('\r') < line.find_last_not_of('\r'))
      throw BadInput("its lines end in CR alone; save it with LF line ends");
    split_words(line.substr(0, line.find('#')), words_);
    if (!words_.empty() && !read_route() && !read_port())
      throw BadInput(fmt::format("{} is not one of the commands that 'mrc plan' writes", in_quotes(line)));
  }

  fabric::SwitchTable finish() { return table_.finish(); }

 private:
  using Action = fabric::TableEntry::Action;

  // If so, values_ has the words that fill its gaps.
  bool is(std::string_view form) {
    size_t gap = 0;
    for (const std::string_view word : words_) {
      const std::string_view wanted = form.substr(0, form.find(' '));
      if (wanted == "{}") {
        values_.at(gap++) = word;
      } else if (wanted != word) {
        return false;
      }
      form.remove_prefix(std::min(wanted.size() + 1, form.size()));
    }
    return form.empty();
  }

  bool read_port() {
    if (is(kLinkCommand)) {
      table_.bring_up(values_[0], values_[2]);
      table_.set_mac(mac_from(values_[1]));
    } else if (is(kNeighbourCommand)) {
      table_.set_neighbour(table_.port_called(values_[2]), ipv6_from(values_[0]), mac_from(values_[1]));
    } else if (is(kOnLinkCommand)) {
      on_link_[table_.next_hop(values_[1], values_[0])] = true;
    } else {
      return false;
    }
    return true;
  }

  bool read_route() {
    if (is(kForwardCommand)) {
      table_.replace(prefix_from(values_[0]), Action::forward, {next_hop()});
    } else if (is(kAppendCommand)) {
      table_.append(prefix_from(values_[0]), next_hop());
    } else if (is(kAdjacencyCommand)) {
      table_.replace(prefix_from(values_[0]), Action::shift_and_forward, {next_hop()});
    } else if (is(kShiftCommand)) {
      table_.port_called(values_[1]);
      table_.replace(prefix_from(values_[0]), Action::shift);
    } else if (is(kDiscardCommand)) {
      table_.replace(prefix_from(values_[0]), Action::discard);
    } else {
      return false;
    }
    return true;
  }

  uint32_t next_hop() const {
    const uint32_t port = table_.next_hop(values_[2], values_[1]);
    if (!on_link_[port]) throw BadInput(fmt::format("there is no route to {} yet", values_[1]));
    return port;
  }

  TableBuilder table_;
  std::vector<bool> on_link_;
  Words words_;
  std::array<std::string_view, 3> values_;
};

}  // namespace

std::string format_linux_batch(const fabric::SwitchTable& table, std::string_view name, uint32_t mtu) {
  std::string text =
      fmt::format("# {}, for ip -batch. It needs Linux 6.6 and net.ipv6.conf.all.forwarding=1.\n", name);
  const std::string mac = format_mac(table.mac);
  for (uint32_t port = 0; port < table.neighbours.size(); ++port) {
    if (table.neighbours[port] == MacAddress{}) continue;
    const std::string interface = interface_of(port);
    const std::string gateway = gateway_on(port);
    add_command(text, kLinkCommand, interface, mac, mtu);
    add_command(text, kNeighbourCommand, gateway, format_mac(table.neighbours[port]), interface);
    add_command(text, kOnLinkCommand, gateway, interface);
  }
  for (const fabric::TableEntry& entry : table.entries) add_route(text, entry);
  return text;
}

fabric::SwitchTable parse_linux_batch(std::string_view text, const std::string& file, uint32_t ports,
                                      uint32_t mtu) {
  BatchReader reader(ports, mtu);
  size_t number = 0;
  try {
    while (!text.empty()) {
      ++number;
      const std::string_view line = text.substr(0, text.find('\n'));
      reader.read(line);
      text.remove_prefix(std::min(line.size() + 1, text.size()));
    }
    number = 0;
    return reader.finish();
  } catch (const BadInput& error) {
    throw BadInput(
        fmt::format("{}{}: {}", file, number == 0 ? "" : fmt::format(":{}", number), error.what()));
  }
}

}  // namespace mrc::plan

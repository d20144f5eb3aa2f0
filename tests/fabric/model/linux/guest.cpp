// The only program of the virtual machine that run.sh boots. At every hop it gives the same frame to our
// switch and to the kernel, and compares what comes out.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <set>

#include "fabric/model/fabrics.hpp"
#include "fabric/model/linux/linux_switch.hpp"
#include "fabric/model/switch.hpp"
#include "protocol/wire/switching.hpp"

namespace mrc::fabric::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kEthernetSize = 14;

struct Tally {
  int frames = 0;
  int identical = 0;  // hops
  int dropped = 0;    // by both
  int different = 0;
};

class Comparison {
 public:
  Comparison(const Shape& shape, bool with_adjacencies, std::map<std::string, Tally>& tallies)
      : topology(shape), with_adjacencies_(with_adjacencies), tallies_(tallies) {}

  void send(const std::string& label, const Sending& sending) {
    carry(label, sending, make_frame(topology, sending));
  }

  // Goes on from each switch with the kernel's output.
  void carry(const std::string& label, const Sending& sending, Bytes frame) {
    Tally& tally = tallies_[label];
    ++tally.frames;
    PortId at = far_end({{Tier::nic, sending.plane, sending.from}, 0});
    while (at.node.tier != Tier::nic) {
      Pair& pair = pair_at(at.node);
      Bytes ours = frame;
      const Verdict verdict = pair.ours.forward(ours);
      const auto theirs = pair.theirs.forward(at.number, frame, verdict.forwarded() ? 5000ms : 200ms);
      if (!verdict.forwarded() && !theirs) {
        ++tally.dropped;
        return;
      }
      if (!verdict.forwarded() || !theirs || !agree(sending, at.node, {verdict.port, ours}, *theirs)) {
        fmt::print("{}: differs at {}; our drop is {}, and the kernel {}\n", label, to_string(at.node),
                   to_string(verdict.drop),
                   theirs ? fmt::format("chose port {}", theirs->port) : "dropped it");
        ++tally.different;
        return;
      }
      ++tally.identical;
      frame = theirs->frame;
      at = far_end({at.node, theirs->port});
    }
  }

  const Topology topology;

 private:
  struct Pair {
    Pair(const SwitchTable& table, bool with_adjacencies) : ours(table), theirs(table, with_adjacencies) {}
    Switch ours;
    LinuxSwitch theirs;
  };

  PortId far_end(PortId port) const { return topology.peer(port).value(); }

  Pair& pair_at(Node node) {
    const SwitchTable table = make_switch_table(topology, node, Forwarding::srv6);
    return pairs_.try_emplace(topology.switch_number(node), table, with_adjacencies_).first->second;
  }

  // The two hash differently, so among equal ports each may take its own.
  bool agree(const Sending& sending, Node node, const LinuxSwitch::Output& ours,
             const LinuxSwitch::Output& theirs) const {
    if (sending.path)
      return ours.frame == theirs.frame && (ours.port == theirs.port || !names_a_link(sending));
    const PortRange ports = topology.ports_toward(node, sending.to);
    return ours.port - ports.first < ports.count && theirs.port - ports.first < ports.count &&
           std::equal(ours.frame.begin() + kEthernetSize, ours.frame.end(),
                      theirs.frame.begin() + kEthernetSize, theirs.frame.end());
  }

  bool names_a_link(const Sending& sending) const {
    return topology.bundle() == 1 || joined(path_names(*sending.path)).find(".port") != std::string::npos;
  }

  bool with_adjacencies_;
  std::map<std::string, Tally>& tallies_;
  std::map<uint32_t, Pair> pairs_;
};

void compare_path(Comparison& comparison, const std::vector<Node>& path, wire::Entropy entropy) {
  const Topology& topology = comparison.topology;
  const Sending base{.from = path.front().index,
                     .to = path.back().index,
                     .plane = path.front().plane,
                     .path = path_address(topology, path),
                     .entropy = entropy,
                     .payload_size = 4096};
  comparison.send(path.front() == path.back() ? "uN, looping back" : "uN", base);

  Sending copied = base;
  copied.segment = base.path;
  comparison.send("uN, path copied in a routing header", copied);
  for (const Sending& sending : {base, copied}) {
    Bytes frame = make_frame(topology, sending);
    wire::mark_congestion(frame, {});
    comparison.carry("uN, marked", sending, frame);
    frame.resize(wire::trim_frame(frame, {}, wire::Trim::in_fabric).size());
    comparison.carry("uN, trimmed", sending, frame);
  }

  for (size_t last = 1; last + 1 < path.size(); ++last) {
    Sending split = base;
    split.path = path_address(topology, std::span{path}.first(last + 1));
    split.segment = path_address(topology, std::span{path}.subspan(last));
    split.segments_left = 1;
    comparison.send("uN, path continued in a routing header", split);
  }

  Sending plain = base;
  plain.path.reset();
  comparison.send("plain IPv6", plain);
}

void compare_drops(Comparison& comparison) {
  const Topology& topology = comparison.topology;
  const uint32_t to = topology.nics() - 1;
  const std::vector<Node> path = topology.path(0, to, 0, 0);
  const auto enough = static_cast<uint8_t>(path.size() - 1);
  for (uint8_t hop_limit = 1; hop_limit <= enough; ++hop_limit)
    comparison.send("hop limits", {.to = to, .path = path_address(topology, path), .hop_limit = hop_limit});
  const Ipv6Bytes cut_short = path_address(topology, std::span{path}.first(3));
  comparison.send("path that ends at a switch", {.path = cut_short});
  comparison.send("path that ends at a switch", {.path = cut_short, .segment = cut_short});
  comparison.send("unknown uSID",
                  {.path = container(topology, {node_usid(topology, path[1]), 0xfbff, 0xc00})});
}

// Between the first and the last leaf of two tiers, over every link.
void compare_adjacencies(Comparison& comparison) {
  const Topology& topology = comparison.topology;
  const uint32_t to = topology.nics() - 1;
  for (uint32_t uplink = 0; uplink < topology.uplinks(Tier::leaf); ++uplink) {
    const std::vector<Node> path = topology.path(0, to, 0, uplink / topology.bundle());
    const PortId up{path[1], topology.nics_per_leaf() + uplink};
    const PortId down{path[2],
                      topology.ports_between(path[2], path[3]).first + (uplink + 1) % topology.bundle()};
    const auto usid = [&](size_t hop) { return node_usid(topology, path[hop]); };
    comparison.send("uA", {.to = to,
                           .path = container(topology, {usid(1), adjacency_usid(up), usid(2),
                                                        adjacency_usid(down), usid(3), usid(4)})});
  }
}

void compare_fabric(const Shape& shape, bool with_adjacencies, std::map<std::string, Tally>& tallies) {
  Comparison comparison{shape, with_adjacencies, tallies};
  const Topology& topology = comparison.topology;
  wire::Entropy entropy = 0x1234c000;
  for (const uint32_t plane : std::set{0U, topology.planes() - 1}) {
    for (uint32_t to = 0; to < topology.nics(); ++to) {
      for (uint32_t choice = 0; choice < topology.path_count(1, to); ++choice)
        compare_path(comparison, topology.path(1, to, plane, choice), entropy += 0x10001);
    }
  }
  for (const Tier tier : {Tier::spine, Tier::core}) {
    if (topology.count(tier) > 0) compare_path(comparison, topology.loop(0, {tier, 0, 1}), entropy);
  }
  compare_drops(comparison);
  if (with_adjacencies && topology.tiers() == 2) compare_adjacencies(comparison);
}

bool compare_all() {
  if (mount("proc", "/proc", "proc", 0, nullptr) != 0 ||
      syscall(SYS_finit_module, open("/veth.ko", O_RDONLY | O_CLOEXEC), "", 0) != 0)
    throw Error("cannot mount /proc or load veth");
  utsname system{};
  uname(&system);
  // End.X gained the flavour in Linux 6.6.
  const bool with_adjacencies = strverscmp(system.release, "6.6") >= 0;
  fmt::print("Linux {}{}\n", system.release, with_adjacencies ? "" : ", which has no uA");

  std::map<std::string, Tally> tallies;
  for (const Shape& shape : {kLab, kBundled, Shape{.nics = 16, .tiers = 3}})
    compare_fabric(shape, with_adjacencies, tallies);

  constexpr auto kRow = "{:<40}{:>8}{:>16}{:>17}{:>11}\n";
  fmt::print(kRow, "case", "frames", "identical hops", "dropped by both", "different");
  int different = 0;
  for (const auto& [label, tally] : tallies) {
    fmt::print(kRow, label, tally.frames, tally.identical, tally.dropped, tally.different);
    different += tally.different;
  }
  return different == 0;
}

}  // namespace
}  // namespace mrc::fabric::test

int main() {
  if (getpid() != 1 || access("/veth.ko", R_OK) != 0) {
    fmt::print(stderr, "This program runs only in the virtual machine of tests/fabric/model/linux/run.sh.\n");
    return 2;
  }
  try {
    fmt::print("{}\n", mrc::fabric::test::compare_all() ? "PASSED" : "FAILED");
  } catch (const std::exception& error) {
    fmt::print("FAILED: {}\n", error.what());
  }
  std::fflush(stdout);
  tcdrain(STDOUT_FILENO);
  return reboot(RB_POWER_OFF);
}

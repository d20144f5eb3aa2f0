#include "sim/simulator/random_scenario.hpp"

#include <fmt/core.h>

#include "base/core/random.hpp"
#include "sim/scenario/reader.hpp"

namespace mrc::sim::test {
namespace {

class Writer {
 public:
  explicit Writer(uint64_t seed)
      : random_(seed), text_(fmt::format("seed = {}\nduration = '{}us'\n", seed, 20 + random_.below(60))) {}

  std::string write() {
    add_fabric();
    add_transport();
    add_traffic();
    add_faults();
    add_mapper();
    return text_;
  }

 private:
  const char* one_of(std::initializer_list<const char*> choices) {
    return choices.begin()[random_.below(static_cast<uint32_t>(choices.size()))];
  }
  void line(std::string_view text) { (text_ += text) += '\n'; }
  void set(std::string_view key, std::string_view value) { line(fmt::format("{} = {}", key, value)); }
  void set(std::string_view key, uint32_t value) { set(key, std::to_string(value)); }
  void perhaps(double chance, std::string_view key, std::initializer_list<const char*> values) {
    if (random_.chance(chance)) set(key, one_of(values));
  }

  void add_fabric() {
    nics_ = 2 + random_.below(22);
    const uint32_t bundle = random_.chance(0.3) ? 2 : 1;
    line("[fabric]");
    set("nics", nics_);
    set("nics_per_leaf", 1 + random_.below(5));
    set("bundle", bundle);
    set("uplinks", bundle * (1 + random_.below(3)));
    if (random_.chance(0.3)) {
      set("tiers", 3);
      set("leaves_per_pod", 1 + random_.below(3));
      set("spine_uplinks", bundle * (1 + random_.below(2)));
    } else {
      set("planes", 1 + random_.below(4));
    }
    set("link_rate", one_of({"'25Gb/s'", "'100Gb/s'", "'100Gb/s'", "'130Gb/s'"}));
    set("link_delay", one_of({"'0ns'", "'70ns'", "'500ns'", "'500ns'", "'1us'"}));
    perhaps(0.2, "uplink_rate", {"'40Gb/s'", "'400Gb/s'"});
    perhaps(0.2, "uplink_delay", {"'10ns'", "'2us'"});
    perhaps(0.3, "switch_delay", {"'300ns'"});
    perhaps(0.3, "nic_delay", {"'450ns'"});
    perhaps(0.2, "mtu", {"1024", "2048"});
    perhaps(0.5, "buffer", {"'9kB'", "'30kB'"});
    perhaps(0.2, "control_buffer", {"400"});
    perhaps(0.2, "trimming", {"false"});
    perhaps(0.2, "ecn_on_last_hop", {"true"});
    if (random_.chance(0.4)) {
      set("forwarding", one_of({"'ecmp'", "'structured'"}));
    } else {
      perhaps(0.3, "routing_header", {"true"});
    }
  }

  void add_transport() {
    line("[transport]");
    for (const char* mechanism : {"spraying", "ecn_steering", "fate_sharing"})
      perhaps(0.15, mechanism, {"false"});
    perhaps(0.3, "congestion", {"'nscc'", "'swift'", "'aimd'", "'none'"});
    perhaps(0.3, "balancing", {"'oblivious'", "'reps'", "'mixed'"});
    perhaps(0.2, "timestamps", {"true"});
    perhaps(0.2, "qps", {"2", "3"});
    perhaps(0.2, "evs", {"8", "256"});
  }

  void add_traffic() {
    for (uint32_t left = 1 + random_.below(3); left > 0; --left) {
      line("[[traffic]]");
      const std::string_view pattern = one_of({"permutation", "incast", "pair", "all-to-all", "all-reduce"});
      set("pattern", fmt::format("'{}'", pattern));
      if (pattern == "pair") line(fmt::format("from = 0\nto = {}", 1 + random_.below(nics_ - 1)));
      if (pattern.starts_with("all") || random_.chance(0.7))
        set("size", 1 + random_.below(1U << (8 + random_.below(11))));
      perhaps(0.3, "start", {"'1ns'", "'7us'"});
    }
  }

  void add_faults() {
    const fabric::Topology topology = scenario::parse(text_).fabric.topology;
    for (uint32_t left = random_.below(5); left > 0; --left) {
      const auto elements = elements_over(topology, topology.link_at(random_.next() % topology.link_count()));
      const fabric::Element where = elements[random_.next() % elements.size()];
      const bool is_switch =
          where.kind == fabric::Element::Kind::node && where.node.tier != fabric::Tier::nic;
      const std::string_view kind =
          one_of({"down", "silent", "flap", "loss", "slow", is_switch ? "reboot" : "loss"});
      const uint32_t at_ns = random_.chance(0.3) ? 0 : random_.below(30'000);
      line(fmt::format("[[fault]]\nwhere = '{}'\nkind = '{}'\nat = '{}ns'", to_string(where), kind, at_ns));
      if (random_.chance(0.7)) set("until", fmt::format("'{}ns'", at_ns + 100 + random_.below(30'000)));
      if (kind == "flap") set("period", one_of({"'900ns'", "'11us'"}));
      if (kind == "loss") set("loss", one_of({"'1%'", "'20%'"}));
    }
    if (random_.chance(0.2)) line("[flaps]\nrate = '200000/s'\ndown_for = '5us'\nlinks = 'all'");
  }

  // With a budget that lets it name and deny something in so short a run.
  void add_mapper() {
    if (random_.chance(0.4)) line("[mapper]\nenabled = true\nbudget = '2%'\nsurvey = '10us'");
  }

  Random random_;
  std::string text_;
  uint32_t nics_ = 0;
};

}  // namespace

std::string random_scenario(uint64_t seed) { return Writer{seed}.write(); }

}  // namespace mrc::sim::test

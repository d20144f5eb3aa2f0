#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/core/suggest.hpp"
#include "fabric/model/element.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric {
namespace {

using Kind = Element::Kind;

constexpr std::array<std::string_view, 4> kTierNames{"nic", "leaf", "spine", "core"};

std::string_view name_of(Tier tier) { return kTierNames[static_cast<size_t>(tier)]; }

// A name with its numbers taken out, and what each of them is: the plane, the node's index, the upper
// switch's index, or the member or optic.
struct Form {
  std::string_view pattern;
  std::string_view roles;
  Kind kind;
  Tier tier = Tier::nic;
};

// The first that fits an element is how it is printed.
constexpr auto kForms = std::to_array<Form>({
    {"all", "", Kind::all},
    {"p#", "p", Kind::plane},
    {"nic#", "i", Kind::nic},
    {"nic#.p#", "ip", Kind::node},
    {"nic#.optic#", "im", Kind::optic},
    {"p#.leaf#", "pi", Kind::node, Tier::leaf},
    {"p#.spine#", "pi", Kind::node, Tier::spine},
    {"p#.core#", "pi", Kind::node, Tier::core},
    {"p#.leaf#-spine#", "piu", Kind::bundle, Tier::leaf},
    {"p#.spine#-core#", "piu", Kind::bundle, Tier::spine},
    {"p#.leaf#-spine#.link#", "pium", Kind::member, Tier::leaf},
    {"p#.spine#-core#.link#", "pium", Kind::member, Tier::spine},
    {"p#.leaf#.optic#", "pim", Kind::optic, Tier::leaf},
    {"p#.spine#.optic#", "pim", Kind::optic, Tier::spine},
    {"p#.core#.optic#", "pim", Kind::optic, Tier::core},
    {"p#.nic#", "pi", Kind::node},
    {"p#.spine#-leaf#", "pui", Kind::bundle, Tier::leaf},
    {"p#.core#-spine#", "pui", Kind::bundle, Tier::spine},
    {"p#.spine#-leaf#.link#", "puim", Kind::member, Tier::leaf},
    {"p#.core#-spine#.link#", "puim", Kind::member, Tier::spine},
});

struct Words {
  std::string pattern;
  std::vector<uint32_t> numbers;
};

Words take_apart(std::string_view name) {
  constexpr uint32_t kBeyondAnyFabric = 100'000'000;
  Words words;
  bool in_number = false;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit) {
      words.pattern += letter;
    } else if (in_number) {
      words.numbers.back() = std::min(words.numbers.back() * 10 + (letter - '0'), kBeyondAnyFabric);
    } else {
      words.pattern += '#';
      words.numbers.push_back(letter - '0');
    }
    in_number = is_digit;
  }
  return words;
}

std::string put_together(std::string_view pattern, const std::vector<uint32_t>& numbers) {
  std::string name;
  size_t next = 0;
  for (const char letter : pattern)
    name += letter == '#' ? std::to_string(numbers[next++]) : std::string(1, letter);
  return name;
}

std::string advice_for(std::string_view name, const Words& words) {
  std::vector<std::string> names;
  for (const Form& form : kForms) {
    if (form.pattern == "p#." + words.pattern && form.roles.size() == words.numbers.size() + 1)
      return fmt::format("put its plane first, as in 'p0.{}'", name);
    if (form.roles.size() == words.numbers.size()) names.push_back(put_together(form.pattern, words.numbers));
  }
  if (words.pattern == "plane#" && words.numbers.size() == 1)
    return fmt::format("did you mean 'p{}'?", words.numbers[0]);
  std::string advice = suggest(name, std::vector<std::string_view>(names.begin(), names.end()));
  if (advice.ends_with('?')) return advice;
  return "write a name such as p2, p2.leaf5, p2.spine3, p2.leaf5-spine3, nic7, nic7.p2 or all";
}

[[noreturn]] void refuse(std::string_view name, std::string_view cause) {
  throw BadInput(fmt::format("{} is not in this fabric: {}", in_quotes(name), cause));
}

void check_below(std::string_view name, uint32_t number, uint32_t count, std::string_view word) {
  if (number < count) return;
  if (count == 0) refuse(name, fmt::format("it has no {}s", word));
  if (count == 1) refuse(name, fmt::format("there is only {}0", word));
  refuse(name, fmt::format("there are {0}0 to {0}{1}", word, count - 1));
}

void check_link(std::string_view name, const Element& link, const Topology& topology) {
  const Node upper{above(link.node.tier), link.node.plane, link.upper};
  check_below(name, upper.index, topology.count(upper.tier), name_of(upper.tier));
  check_below(name, link.part, topology.bundle_above(link.node.tier), "link");
  if (topology.ports_between(link.node, upper).count > 0) return;
  const auto neighbour = [&](uint32_t port) {
    return topology.peer({link.node, port}).value_or(PortId{}).node;
  };
  refuse(name, fmt::format("{} is wired only to {} up to {}", to_string(link.node),
                           to_string(neighbour(topology.downlinks(link.node.tier))),
                           to_string(neighbour(topology.ports(link.node.tier) - 1))));
}

void check_optic(std::string_view name, const Element& optic, const Topology& topology) {
  const uint32_t ports = optic.node.tier == Tier::nic ? topology.planes() : topology.ports(optic.node.tier);
  check_below(name, optic.part, (ports - 1) / topology.links_per_optic() + 1, "optic");
  if (links_of(topology, optic).empty()) refuse(name, "none of its ports is wired");
}

}  // namespace

Element parse_element(std::string_view name, const Topology& topology) {
  const Words words = take_apart(name);
  const auto* form = std::find_if(kForms.begin(), kForms.end(), [&](const Form& candidate) {
    return candidate.pattern == words.pattern && candidate.roles.size() == words.numbers.size();
  });
  if (form == kForms.end())
    throw BadInput(fmt::format("{} names no part of a fabric; {}", in_quotes(name), advice_for(name, words)));

  const auto number = [&](char role) {
    const size_t at = form->roles.find(role);
    return at == std::string_view::npos ? 0 : words.numbers[at];
  };
  check_below(name, number('p'), topology.planes(), "p");
  check_below(name, number('i'), topology.count(form->tier), name_of(form->tier));
  Element element{
      form->kind, {form->tier, static_cast<uint8_t>(number('p')), number('i')}, number('u'), number('m')};
  if (element.kind == Kind::bundle || element.kind == Kind::member) check_link(name, element, topology);
  if (element.kind == Kind::optic) check_optic(name, element, topology);
  if (element.kind == Kind::member && topology.bundle_above(element.node.tier) == 1)
    element.kind = Kind::bundle;
  return element;
}

uint32_t parse_nic(std::string_view name, const Topology& topology) {
  const Words words = take_apart(name);
  if (words.numbers.size() != 1 || (words.pattern != "#" && words.pattern != "nic#"))
    throw BadInput(fmt::format("{} is not a NIC; write nic0 to nic{}", in_quotes(name), topology.nics() - 1));
  check_below(name, words.numbers[0], topology.nics(), "nic");
  return words.numbers[0];
}

std::string to_string(const Element& element) {
  for (const Form& form : kForms) {
    if (form.kind != element.kind || form.tier != element.node.tier) continue;
    const std::array<uint32_t, 4> fields{element.node.plane, element.node.index, element.upper, element.part};
    std::vector<uint32_t> numbers;
    for (const char role : form.roles) numbers.push_back(fields[std::string_view{"pium"}.find(role)]);
    return put_together(form.pattern, numbers);
  }
  return "?";
}

std::string to_string(Node node) { return to_string(Element{Kind::node, node}); }

}  // namespace mrc::fabric

#include "api/collectives/join.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "api/collectives/addresses.hpp"
#include "api/collectives/board.hpp"
#include "base/os/clock.hpp"
#include "base/os/host_port.hpp"
#include "base/text/printable.hpp"

// Ranks share two lines of words. The first has the version, the group's size, a secret and the rank's site.
// The second says whether its device is on loopback and where it listens, or else why it has no device.

namespace mrc::group {
namespace {

constexpr std::string_view kVersion = "softmrc-group-2";
constexpr char kComplaintMark = '!';

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream stream(line);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

const GroupOptions& checked(const GroupOptions& options) {
  if (options.size < 1 || options.size > kMaxRanks)
    throw BadInput(fmt::format("a group has from 1 to {} ranks, not {}", kMaxRanks, options.size));
  if (options.rank < 0 || options.rank >= options.size)
    throw BadInput(
        fmt::format("the rank is {}, but the group's are 0 to {}", options.rank, options.size - 1));
  if (!options.labels.empty() && std::ssize(options.labels) != options.size)
    throw BadInput(fmt::format("{} labels were given for {} ranks", options.labels.size(), options.size));
  if (options.store && !(options.store->set && options.store->get))
    throw BadInput("a store needs both set and get");
  return options;
}

class Joiner {
 public:
  Joiner(const GroupOptions& options, std::shared_ptr<Hub> hub)
      : options_(checked(options)),
        rank_(options.rank),
        deadline_(monotonic_now() + checked_timeout(options.timeout)),
        hub_(std::move(hub)) {}

  Joined run() {
    const std::unique_ptr<Board> board = open_board(options_, deadline_);
    read_sites(board->share(describe_site()));
    std::string card;
    try {
      card = open_doors();
    } catch (const Error& error) {
      board->share(kComplaintMark + printable(error.what()));
      throw;
    }
    read_cards(board->share(card));
    return {hub_, connect()};
  }

 private:
  std::string describe_site() const {
    const char* const master = std::getenv("MASTER_ADDR");
    std::string first_host = master != nullptr ? master : "";
    if (!options_.store && !options_.meeting_place.empty())
      first_host = parse_host_port(options_.meeting_place).host;
    const Site site = this_site(names_device() || hub_ || options_.size == 1 ? "" : first_host);
    std::string line =
        fmt::format("{} {} {} {} {}", kVersion, options_.size, make_token(), site.identity, site.first_host);
    for (const std::string& address : site.addresses) line += " " + address;
    return line;
  }

  void read_sites(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const std::vector<std::string> words = words_of(line);
      const std::string name = name_of(sites_.size());
      if (words.size() < 5 || words[0] != kVersion)
        throw Error(name + " runs another version of SoftMRC; upgrade every rank");
      if (words[1] != std::to_string(options_.size)) {
        throw Error(fmt::format("{} was told of {} ranks, and {} of {}", name, printable(words[1]),
                                name_of(rank_), options_.size));
      }
      if (sites_.empty()) token_ = words[2] + options_.token;
      sites_.push_back({words[3], words[4], {words.begin() + 5, words.end()}});
    }
  }

  std::string open_doors() {
    if (!hub_) hub_ = std::make_shared<Hub>(chosen_device());
    const std::vector<PlaneStatistics> planes = hub_->device().statistics().planes;
    const std::optional<IpAddress> ip = parse_ip_address(planes.front().address);
    std::string card = ip && is_loopback(*ip) ? "loopback" : "network";
    if (options_.size == 1) return card + " -";
    if (is_one_site(sites_)) return card + " " + listener_.emplace("127.0.0.1:0", meeting()).address();

    // Any plane will do for the call, since one may be dead.
    const uint16_t port = parse_host_port(listener_.emplace(listen_everywhere(0, meeting())).address()).port;
    std::vector<std::string> addresses;
    for (const PlaneStatistics& plane : planes)
      if (sites_[rank_].has(plane.address)) addresses.push_back(plane.address);
    if (addresses.empty()) addresses.push_back(choose_address(sites_, rank_));
    for (const std::string& address : addresses) card += fmt::format(" [{}]:{}", address, port);
    return card;
  }

  // Other users may be able to read the ranks' own secret from the store.
  RendezvousOptions meeting() const {
    return {token_, time_until(deadline_), options_.token.empty() && is_one_site(sites_)};
  }

  bool names_device() const {
    const std::optional<DeviceOptions>& device = options_.device;
    return device && (!device->planes.empty() || !device->routes.empty() || device->attachment);
  }

  DeviceOptions chosen_device() const {
    DeviceOptions device = options_.device.value_or(DeviceOptions{});
    if (!names_device()) device.planes = {choose_address(sites_, rank_)};
    return device;
  }

  void read_cards(const std::vector<std::string>& cards) {
    for (const std::string& card : cards) {
      const std::string name = name_of(doors_.size());
      if (card.starts_with(kComplaintMark))
        throw Error(fmt::format("{} failed: {}", name, printable(card.substr(1))));
      const std::vector<std::string> words = words_of(card);
      if (words.size() < 2) throw Error(name + " sent a malformed message");
      on_loopback_ = on_loopback_ && words[0] == "loopback";
      doors_.emplace_back(words.begin() + 1, words.end());
    }
  }

  // Each rank calls those below it, lowest first, and then answers those above. So no wait is circular.
  Roster connect() {
    Roster roster{rank_, Layout(options_.size, on_loopback_), options_.labels};
    roster.area.reset(new std::byte[roster.layout.bytes()]);  // NOLINT(modernize-make-unique)
    const RemoteRegion area =
        roster.region.emplace(hub_->device().expose({roster.area.get(), roster.layout.bytes()})).remote();
    std::map<uint32_t, Contact> contacts;
    const auto add = [&](uint32_t rank, Rendezvous line) {
      contacts.emplace(rank, contact(rank, std::move(line), area));
    };
    for (uint32_t rank = 0; rank < rank_; ++rank)
      add(rank, call_rank(rank, doors_[rank], meeting(), options_, deadline_));
    if (listener_) accept_ranks(*listener_, rank_ + 1, options_, deadline_, add);
    roster.peers.reserve(contacts.size());
    for (auto& [rank, made] : contacts)
      roster.peers.emplace_back(std::move(made), name_of(rank), roster.layout, rank_,
                                &roster.area[roster.layout.mailbox(rank)]);
    return roster;
  }

  Contact contact(uint32_t rank, Rendezvous line, const RemoteRegion& area) {
    // Only an operation's timeout gives up on the network.
    const ConnectionOptions connection{.send_queue = 2 * kMaxMessages,
                                       .receive_queue = 2 * kMaxMessages,
                                       .mtu = options_.mtu,
                                       .patience = 0ms};
    try {
      line.close_on_fork();  // or a data loader's workers would make a dead rank seem alive
      Connection made = hub_->device().connect(line, connection);
      const RemoteRegion theirs = line.exchange(area);
      return {std::move(made), std::move(line), theirs};
    } catch (const Error& error) {
      throw Error(fmt::format("connecting to {}: {}", name_of(rank), error.what()));
    }
  }

  std::string name_of(size_t rank) const { return name_rank(static_cast<uint32_t>(rank), options_.labels); }

  const GroupOptions& options_;
  const uint32_t rank_;
  const Time deadline_;
  std::shared_ptr<Hub> hub_;
  std::string token_;
  std::vector<Site> sites_;
  std::vector<std::vector<std::string>> doors_;  // where each rank listens
  bool on_loopback_ = true;
  std::optional<Listener> listener_;
};

}  // namespace

Joined join(const GroupOptions& options, std::shared_ptr<Hub> hub) {
  try {
    return Joiner(options, std::move(hub)).run();
  } catch (const BadInput&) {
    throw;
  } catch (const Error& error) {
    throw Error(fmt::format("joining the group: {}", error.what()));
  }
}

}  // namespace mrc::group

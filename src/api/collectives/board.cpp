#include "api/collectives/board.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>

#include "api/collectives/peer.hpp"
#include "base/core/units.hpp"
#include "base/os/clock.hpp"
#include "base/os/host_port.hpp"

namespace mrc::group {
namespace {

struct Introduction {
  uint32_t rank = 0;
  uint32_t size = 0;
};

Error did_not_join(std::span<const uint32_t> ranks, const GroupOptions& options,
                   const std::string& remark = "") {
  return Error{fmt::format("timed out after {}: {} did not join{}",
                           format_duration(checked_timeout(options.timeout)),
                           name_ranks(ranks, options.labels), remark)};
}

class StoreBoard : public Board {
 public:
  StoreBoard(Store store, const GroupOptions& options, Time deadline)
      : store_(std::move(store)), options_(options), deadline_(deadline) {}

  std::vector<std::string> share(const std::string& own) override {
    const auto key = [round = ++rounds_](uint32_t rank) { return fmt::format("softmrc/{}/{}", round, rank); };
    store_.set(key(options_.rank), own);
    std::vector<std::string> lines(options_.size, own);
    for (uint32_t rank = 0; rank < lines.size(); ++rank) {
      if (static_cast<int>(rank) == options_.rank) continue;
      std::optional<std::string> line = store_.get(key(rank), time_until(deadline_));
      if (!line && monotonic_now() < deadline_ - 10ms)
        throw Error("the store failed while waiting for " + name_rank(rank, options_.labels));
      if (!line) throw did_not_join({&rank, 1}, options_);
      lines[rank] = std::move(*line);
    }
    return lines;
  }

 private:
  Store store_;
  const GroupOptions& options_;
  Time deadline_;
  unsigned rounds_ = 0;
};

// Rank 0 collects the lines and passes them on.
class CallBoard : public Board {
 public:
  CallBoard(const GroupOptions& options, Time deadline) : options_(options) {
    const HostPort place = parse_host_port(options.meeting_place);
    const std::optional<IpAddress> ip = parse_ip_address(place.host);
    // A host's own name may resolve to loopback there, and to something else on the others.
    const bool is_local = place.host == "localhost" || (ip && is_loopback(*ip));
    if (!is_local && options.token.empty())
      throw BadInput(
          fmt::format("meeting at {} needs a secret: set MRC_TOKEN on every rank", options.meeting_place));
    const RendezvousOptions meeting{options.token + options.job, time_until(deadline), options.token.empty()};
    if (options.rank != 0) {
      // Rank 0 knows who is missing, so it gets the time to say so.
      lines_.emplace(0, call_rank(0, {&options.meeting_place, 1}, meeting, options, deadline + 1s));
      return;
    }
    Listener listener =
        is_local ? Listener(options.meeting_place, meeting) : listen_everywhere(place.port, meeting);
    telling_all([&] {
      accept_ranks(listener, 1, options, deadline,
                   [&](uint32_t rank, Rendezvous line) { lines_.emplace(rank, std::move(line)); });
    });
  }

  std::vector<std::string> share(const std::string& own) override {
    std::vector<std::string> texts(options_.size, own);
    if (options_.rank != 0) {
      with_each([&](uint32_t, Rendezvous& line) {
        line.send(own);
        for (std::string& text : texts) text = line.receive();
      });
      return texts;
    }
    telling_all([&] {
      with_each([&](uint32_t rank, Rendezvous& line) { texts[rank] = line.receive(); });
      with_each([&](uint32_t, Rendezvous& line) {
        for (const std::string& text : texts) line.send(text);
      });
    });
    return texts;
  }

 private:
  void with_each(const std::function<void(uint32_t, Rendezvous&)>& action) {
    for (auto& [rank, line] : lines_) {
      try {
        action(rank, line);
      } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", name_rank(rank, options_.labels), error.what()));
      }
    }
  }

  void telling_all(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      for (auto& [rank, line] : lines_) line.refuse(error.what());
      throw;
    }
  }

  const GroupOptions& options_;
  std::map<uint32_t, Rendezvous> lines_;
};

class LoneBoard : public Board {
 public:
  std::vector<std::string> share(const std::string& own) override { return {own}; }
};

}  // namespace

std::unique_ptr<Board> open_board(const GroupOptions& options, Time deadline) {
  if (options.size == 1) return std::make_unique<LoneBoard>();
  if (options.store) return std::make_unique<StoreBoard>(*options.store, options, deadline);
  if (options.meeting_place.empty())
    throw BadInput(
        "the ranks have nowhere to meet: set MRC_MEET to rank 0's HOST or HOST:PORT on every rank");
  return std::make_unique<CallBoard>(options, deadline);
}

Listener listen_everywhere(uint16_t port, const RendezvousOptions& options) {
  try {
    return Listener(fmt::format("[::]:{}", port), options);
  } catch (const Error&) {
    return Listener(fmt::format("0.0.0.0:{}", port), options);  // a host without IPv6
  }
}

std::chrono::milliseconds time_until(Time deadline) {
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline - monotonic_now()), 1ms);
}

void accept_ranks(Listener& listener, uint32_t first, const GroupOptions& options, Time deadline,
                  const std::function<void(uint32_t, Rendezvous)>& on_rank) {
  const Introduction own{static_cast<uint32_t>(options.rank), static_cast<uint32_t>(options.size)};
  std::vector<uint32_t> missing(own.size - first);
  std::iota(missing.begin(), missing.end(), first);
  std::string remark;
  while (!missing.empty()) {
    if (monotonic_now() >= deadline) throw did_not_join(missing, options, remark);
    std::optional<Rendezvous> line;
    Introduction theirs;
    try {
      line = listener.accept_within(time_until(deadline),
                                    [&](const std::string& what) { remark = fmt::format(" ({})", what); });
      if (!line) continue;
      theirs = line->exchange(own);
    } catch (const Error& error) {
      remark = fmt::format(" ({})", error.what());  // a stranger must not be able to end the job
      continue;
    }
    std::string fault;
    if (theirs.size != own.size) {
      fault = fmt::format("rank {} was told of {} ranks, and rank {} of {}", theirs.rank, theirs.size,
                          own.rank, own.size);
    } else if (std::erase(missing, theirs.rank) == 0) {
      fault = fmt::format("two processes are rank {}", theirs.rank);
    }
    if (!fault.empty()) {
      line->refuse(fault);
      throw Error(fault);
    }
    on_rank(theirs.rank, std::move(*line));
  }
}

Rendezvous call_rank(uint32_t rank, std::span<const std::string> addresses, RendezvousOptions meeting,
                     const GroupOptions& options, Time deadline) {
  try {
    meeting.timeout = time_until(deadline);
    Rendezvous line = Rendezvous::dial_any(addresses, meeting);
    line.exchange(Introduction{static_cast<uint32_t>(options.rank), static_cast<uint32_t>(options.size)});
    return line;
  } catch (const BadInput&) {
    throw;
  } catch (const Error& error) {
    throw Error(fmt::format("{} cannot be reached: {}", name_rank(rank, options.labels), error.what()));
  }
}

}  // namespace mrc::group

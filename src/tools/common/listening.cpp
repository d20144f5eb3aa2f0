#include "tools/common/listening.hpp"

#include <fmt/core.h>

namespace mrc::cli {

Rendezvous wait_for_peer(std::string_view address, RendezvousOptions options, const Output& output) {
  const bool made_up = options.token.empty() && Listener::needs_token(address);
  if (made_up) options.token = make_token();
  Listener listener(address, options);
  if (made_up) output.note(fmt::format("the other end needs this token: MRC_TOKEN={}", options.token));
  output.note(fmt::format("listening on {}{}", listener.address(),
                          address.empty() ? " (this host only; --listen opens it to others)" : ""));
  return listener.accept([&output](const std::string& what) { output.note(what); });
}

}  // namespace mrc::cli

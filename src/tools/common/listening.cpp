#include "tools/common/listening.hpp"

#include <fmt/core.h>

namespace mrc::tools {

Rendezvous wait_for_peer(std::string_view address, RendezvousOptions options,
                         const std::function<void(const std::string&)>& say) {
  const bool made_up = options.token.empty() && Listener::needs_token(address);
  if (made_up) options.token = make_token();
  Listener listener(address, options);
  if (made_up) say(fmt::format("the other end needs this token: MRC_TOKEN={}", options.token));
  say(fmt::format("listening on {}{}", listener.address(),
                  address.empty() ? " (this host only; --listen opens it to others)" : ""));
  return listener.accept(say);
}

}  // namespace mrc::tools

#include "base/os/host_port.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/core/number.hpp"
#include "base/os/file_descriptor.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view cause) {
  throw BadInput(fmt::format("address '{}': {}", text, cause));
}

uint16_t parse_port(std::string_view address, std::string_view digits) {
  if (const auto port = to_number<uint16_t>(digits)) return *port;
  reject(address, "the port must be a number up to 65535");
}

bool is_number(std::string_view text) { return text.find_first_not_of("0123456789") == text.npos; }

}  // namespace

HostPort parse_host_port(std::string_view text) {
  std::string_view host = text;
  std::string_view rest;
  if (text.starts_with('[')) {
    const size_t close = text.find(']');
    if (close == text.npos || close == 1) reject(text, "write an IPv6 address as [ADDR] or [ADDR]:PORT");
    host = text.substr(1, close - 1);
    rest = text.substr(close + 1);
    if (!rest.empty() && !rest.starts_with(':')) reject(text, "only :PORT may follow the bracket");
  } else if (std::ranges::count(text, ':') == 1) {
    host = text.substr(0, text.find(':'));
    rest = text.substr(host.size());
  }
  // The resolver would take 5000 for 0.0.19.136.
  if (!host.empty() && is_number(host)) reject(text, "a port goes after a host and a colon: HOST:PORT");
  return {.host = std::string(host.empty() ? "127.0.0.1" : host),
          .port = rest.empty() ? kDefaultRendezvousPort : parse_port(text, rest.substr(1))};
}

std::vector<SocketAddress> resolve(const HostPort& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int code = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
  if (code == EAI_SYSTEM) throw system_failure("cannot resolve '" + endpoint.host + "'");
  if (code != 0) {
    const std::string message = fmt::format("cannot resolve '{}': {}", endpoint.host, gai_strerror(code));
    if (code == EAI_NONAME || code == EAI_NODATA) throw BadInput(message);
    throw Error(message);
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const SocketAddress address = unmapped(SocketAddress(entry->ai_addr));
    const auto same = [&address](const SocketAddress& known) { return known.ip() == address.ip(); };
    if (std::ranges::none_of(addresses, same)) addresses.push_back(address);
  }
  return addresses;
}

SocketAddress unmapped(const SocketAddress& address) {
  constexpr std::array<uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const Ipv6Bytes bytes = address.ip().bytes;
  if (!address.is_ipv6() || !std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin())) {
    return address;
  }
  return {{.bytes = {bytes[12], bytes[13], bytes[14], bytes[15]}, .version = IpVersion::v4}, address.port()};
}

std::string host_text(const SocketAddress& address) {
  std::array<char, NI_MAXHOST> text{};
  const int code =
      getnameinfo(address.get(), address.size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return code == 0 ? text.data() : to_string(address.ip());
}

std::string host_port_text(const SocketAddress& address) {
  return address.is_ipv6() ? fmt::format("[{}]:{}", host_text(address), address.port()) : address.text();
}

}  // namespace mrc

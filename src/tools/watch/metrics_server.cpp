#include "tools/watch/metrics_server.hpp"

#include <civetweb.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/os/host_port.hpp"
#include "base/os/tcp.hpp"

namespace mrc::watch {
namespace {

int refuse(mg_connection* connection, int status, const char* reason) {
  mg_send_http_error(connection, status, "%s", reason);
  return status;
}

// It takes every request, so the library never looks for a file.
int answer_request(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  if (request.local_uri == nullptr || std::string_view(request.local_uri) != "/metrics")
    return refuse(connection, 404, "The metrics are at /metrics.");
  if (std::string_view(request.request_method) != "GET") return refuse(connection, 405, "Use GET.");
  try {
    const std::string body = (*static_cast<std::function<std::string()>*>(request.user_data))();
    mg_send_http_ok(connection, "text/plain; version=0.0.4; charset=utf-8",
                    static_cast<long long>(body.size()));
    mg_write(connection, body.data(), body.size());
    return 200;
  } catch (const std::exception& error) {
    return refuse(connection, 500, error.what());
  }
}

SocketAddress listening_address(std::string_view text) {
  HostPort endpoint = parse_host_port(text);
  const bool has_port =
      text.starts_with('[') ? !text.ends_with(']') : std::count(text.begin(), text.end(), ':') == 1;
  if (!has_port) endpoint.port = kDefaultMetricsPort;
  return resolve(endpoint).front();
}

}  // namespace

MetricsServer::MetricsServer(std::string_view address, std::function<std::string()> collect)
    : collect_(std::move(collect)) {
  const SocketAddress wanted = listening_address(address);
  const std::string listening = wanted.text();
  // The library would not say why it cannot.
  if (int code = 0; !tcp_listen(wanted, code)) throw system_failure("listening on " + listening, code);
  std::array<const char*, 7> options{
      "listening_ports", listening.c_str(), "num_threads", "4", "request_timeout_ms", "5000", nullptr};
  const mg_callbacks callbacks{.begin_request = answer_request};
  mg_init_library(0);
  context_ = mg_start(&callbacks, &collect_, options.data());
  if (context_ == nullptr) {
    mg_exit_library();
    throw Error("cannot serve HTTP on " + listening);
  }
  mg_server_port bound{};
  mg_get_server_ports(context_, 1, &bound);
  url_ =
      fmt::format("http://{}/metrics", SocketAddress(wanted.ip(), static_cast<uint16_t>(bound.port)).text());
}

MetricsServer::~MetricsServer() {
  mg_stop(context_);
  mg_exit_library();
}

}  // namespace mrc::watch

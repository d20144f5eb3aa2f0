#pragma once

#include <functional>
#include <string>
#include <string_view>

struct mg_context;

namespace mrc::watch {

constexpr uint16_t kDefaultMetricsPort = 9971;

// Answers GET /metrics over HTTP, on threads of its own, for as long as it exists.
class MetricsServer {
 public:
  // `address` is [HOST][:PORT], on loopback unless it names a host. Throws BadInput or Error.
  MetricsServer(std::string_view address, std::function<std::string()> collect);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  const std::string& url() const { return url_; }

 private:
  std::function<std::string()> collect_;
  mg_context* context_ = nullptr;
  std::string url_;
};

}  // namespace mrc::watch

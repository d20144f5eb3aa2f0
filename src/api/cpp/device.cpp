// The public handles. All that they do is in the Driver.

#include "softmrc/device.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "host/connect.hpp"
#include "host/driver.hpp"

namespace mrc {
namespace {

host::Driver& driver_of(const std::shared_ptr<host::Driver>& driver) {
  if (!driver) throw BadInput("the handle has been moved from");
  return *driver;
}

}  // namespace

std::optional<DeviceOptions> DeviceOptions::from_environment() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (const std::string list = variable("MRC_PLANES"); !list.empty()) {
    DeviceOptions options{.planes = {""}};
    for (const char letter : list) {
      if (letter == ',') options.planes.emplace_back();
      if (letter != ',' && letter != ' ') options.planes.back() += letter;
    }
    return options;
  }
  if (std::string routes = variable("MRC_ROUTES"); !routes.empty()) return {{.routes = std::move(routes)}};
  return std::nullopt;
}

Region::Region(std::shared_ptr<host::Driver> driver, const RemoteRegion& remote)
    : driver_(std::move(driver)), remote_(remote) {}

Region& Region::operator=(Region&& other) noexcept {
  Region old(std::move(other));
  std::swap(driver_, old.driver_);
  std::swap(remote_, old.remote_);
  return *this;
}

Region::~Region() {
  if (driver_) driver_->withdraw(remote_.key);
}

Connection::Connection(std::shared_ptr<host::Driver> driver, uint32_t id)
    : driver_(std::move(driver)), id_(id) {}

Connection& Connection::operator=(Connection&& other) noexcept {
  Connection old(std::move(other));
  std::swap(driver_, old.driver_);
  std::swap(id_, old.id_);
  return *this;
}

Connection::~Connection() {
  if (driver_) driver_->close(id_);
}

bool Connection::write(std::span<const std::byte> data, const RemoteRegion& to, const WriteOptions& options) {
  return driver_of(driver_).write(id_, data, to, options);
}

ConnectionStatistics Connection::statistics() const { return driver_of(driver_).statistics(id_); }

std::string Connection::failure() const { return driver_of(driver_).failure(id_); }

Device::Device(const DeviceOptions& options) : driver_(std::make_shared<host::Driver>(options)) {}

Region Device::expose(std::span<std::byte> memory) { return {driver_, driver_of(driver_).expose(memory)}; }

Connection Device::connect(Rendezvous& rendezvous, const ConnectionOptions& options) {
  return {driver_, host::make_connection(driver_of(driver_), rendezvous, options)};
}

size_t Device::poll(std::span<Completion> out) { return driver_of(driver_).poll(out); }

size_t Device::wait(std::span<Completion> out, std::chrono::nanoseconds timeout) {
  return driver_of(driver_).wait(out, timeout);
}

Completion Device::wait() {
  Completion completion;
  driver_of(driver_).wait({&completion, 1}, kNever);
  return completion;
}

DeviceStatistics Device::statistics() const {
  return host::Progress::Lock(driver_of(driver_).progress())->statistics();
}

void Device::inject_loss(unsigned plane, double share) {
  const host::Progress::Lock datapath(driver_of(driver_).progress());
  if (plane >= datapath->planes().size())
    throw BadInput(fmt::format("there is no plane {}: the last is {}", plane, datapath->planes().size() - 1));
  if (!(share >= 0 && share <= 1)) throw BadInput(fmt::format("a loss of {} is not from 0 to 1", share));
  datapath->intake().inject_loss(plane, share);
}

}  // namespace mrc

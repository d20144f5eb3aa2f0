// The public handles. All that they do is in the Driver.

#include "softmrc/device.hpp"

#include <fmt/core.h>

#include "api/cpp/connect.hpp"
#include "api/cpp/driver.hpp"

namespace mrc {
namespace {

api::Driver& driver_of(const std::shared_ptr<api::Driver>& driver) {
  if (!driver) throw BadInput("the handle has been moved from");
  return *driver;
}

}  // namespace

Region::Region(std::shared_ptr<api::Driver> driver, const RemoteRegion& remote)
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

Connection::Connection(std::shared_ptr<api::Driver> driver, uint32_t id)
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

Device::Device(const DeviceOptions& options) : driver_(std::make_shared<api::Driver>(options)) {}

Region Device::expose(std::span<std::byte> memory) { return {driver_, driver_of(driver_).expose(memory)}; }

Connection Device::connect(Rendezvous& rendezvous, const ConnectionOptions& options) {
  return {driver_, api::make_connection(driver_of(driver_), rendezvous, options)};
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
  return device::Progress::Lock(driver_of(driver_).progress())->statistics();
}

void Device::inject_loss(unsigned plane, double share) {
  const device::Progress::Lock datapath(driver_of(driver_).progress());
  if (plane >= datapath->planes().size())
    throw BadInput(fmt::format("there is no plane {}: the last is {}", plane, datapath->planes().size() - 1));
  if (!(share >= 0 && share <= 1)) throw BadInput(fmt::format("a loss of {} is not from 0 to 1", share));
  datapath->ingress().inject_loss(plane, share);
}

}  // namespace mrc

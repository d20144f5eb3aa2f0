#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "device/datapath/progress.hpp"

namespace mrc::api {

// What stands behind the public handles: a device's regions, connections and completions.
class Driver {
 public:
  explicit Driver(const DeviceOptions& options);

  device::Progress& progress() { return progress_; }
  uint64_t identity() const { return identity_; }

  RemoteRegion expose(std::span<std::byte> memory);
  void withdraw(uint32_t key);

  // A connection's number is told to the peer before its QP can be made. close() undoes either step.
  uint32_t reserve_connection();

  void open(const engine::QpConfig& config);
  void close(uint32_t id);

  bool write(uint32_t id, std::span<const std::byte> data, const RemoteRegion& to,
             const WriteOptions& options);
  size_t poll(std::span<Completion> out);
  size_t wait(std::span<Completion> out, Duration timeout);

  ConnectionStatistics statistics(uint32_t id);
  std::string failure(uint32_t id);

 private:
  size_t take_completions(const device::Progress::Lock& datapath, std::span<Completion> out);
  static std::string failure(const device::Progress::Lock& datapath, const engine::Qp& qp);

  device::Progress progress_;
  const uint64_t identity_;
  // By connection, the writes whose completions the program has yet to take. Guarded by progress_.
  std::unordered_map<uint32_t, uint32_t> unfinished_;
};

}  // namespace mrc::api

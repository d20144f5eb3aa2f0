#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace mrc::mpi {

using Bytes = std::vector<uint8_t>;

// What takes messages from one process to another: MPI, or queues in a test. Those between two processes stay
// in order. No call waits for the other side to make one, and any thread may call, but only one at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual uint32_t self() const = 0;
  virtual uint32_t size() const = 0;
  virtual uint32_t processes_on_machine() const = 0;

  virtual void send(uint32_t to, Bytes message) = 0;
  virtual std::optional<Bytes> poll(uint32_t from) = 0;
  // The bytes that it still holds. It may need these calls to move them on.
  virtual size_t backlog() = 0;
};

}  // namespace mrc::mpi

// The MPI module's one entry. It starts MPI, which ends with the backend.
extern "C" [[gnu::visibility("default")]] mrc::mpi::Backend* softmrc_new_mpi_backend();

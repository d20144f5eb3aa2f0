// All that we ask of MPI. An error in any of these calls ends the whole job, as is MPI's default.

#include <mpi.h>

#include <algorithm>
#include <list>

#include "sim/mpi/backend.hpp"

namespace mrc::mpi {
namespace {

class MpiBackend final : public Backend {
 public:
  MpiBackend() {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &self_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &on_machine_);
    MPI_Comm_free(&machine);
  }
  MpiBackend(const MpiBackend&) = delete;
  MpiBackend& operator=(const MpiBackend&) = delete;
  ~MpiBackend() override { MPI_Finalize(); }

  uint32_t self() const override { return self_; }
  uint32_t size() const override { return size_; }
  uint32_t processes_on_machine() const override { return on_machine_; }

  void send(uint32_t to, Bytes message) override {
    backlog();
    Sending& sending = sending_.emplace_back(Sending{std::move(message)});
    for (size_t sent = 0, part = kPart; part == kPart; sent += part) {
      part = std::min(sending.message.size() - sent, kPart);
      MPI_Isend(sending.message.data() + sent, static_cast<int>(part), MPI_BYTE, static_cast<int>(to), 0,
                MPI_COMM_WORLD, &sending.parts.emplace_back());
    }
  }

  std::optional<Bytes> poll(uint32_t from) override {
    const auto source = static_cast<int>(from);
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(source, 0, MPI_COMM_WORLD, &arrived, &status);
    if (arrived == 0) return std::nullopt;
    for (Bytes message;; MPI_Probe(source, 0, MPI_COMM_WORLD, &status)) {
      int part = 0;
      MPI_Get_count(&status, MPI_BYTE, &part);
      const size_t before = message.size();
      message.resize(before + part);
      MPI_Recv(message.data() + before, part, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (static_cast<size_t>(part) < kPart) return message;
    }
  }

  size_t backlog() override {
    size_t bytes = 0;
    sending_.remove_if([&bytes](Sending& sending) {
      int done = 0;
      MPI_Testall(static_cast<int>(sending.parts.size()), sending.parts.data(), &done, MPI_STATUSES_IGNORE);
      if (done == 0) bytes += sending.message.size();
      return done != 0;
    });
    return bytes;
  }

 private:
  // MPI counts in ints, so a message goes as full parts and then a shorter one.
  static constexpr size_t kPart = 1 << 20;

  struct Sending {
    Bytes message;
    std::vector<MPI_Request> parts;
  };

  int self_ = 0;
  int size_ = 1;
  int on_machine_ = 1;
  std::list<Sending> sending_;
};

}  // namespace
}  // namespace mrc::mpi

mrc::mpi::Backend* softmrc_new_mpi_backend() { return new mrc::mpi::MpiBackend; }

#pragma once

// Collective algorithms as schedules of writes. A schedule is arithmetic: it holds no table, no data and no
// state, so the simulator and the real transport can run the same one. Lengths are in elements.
//
// Once all the ranks' buffers are ready, three rules give the same bits every time. A Runner keeps the first
// and the last.
//  - A rank posts its writes in order of step and chunk, each once its prerequisite has been taken.
//  - A connection delivers its writes in order.
//  - A rank takes what it receives in order of step and chunk. What is to be reduced waits aside until
//    then; what is to be copied may land in place at once.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace mrc::collective {

// Block r of a buffer is rank r's share of it. All work in place but the two marked, which read one buffer
// and write another.
enum class Operation : uint8_t {
  all_reduce,      // of length 0, it is a barrier
  all_gather,      // each rank starts with its block and ends with them all
  reduce_scatter,  // each rank ends with its block reduced
  all_to_all,      // two buffers of `length` for each rank; a rank copies its own block itself
  send_receive,    // two buffers; each rank sends to the next
  broadcast,       // along a chain from the root
};

// For the first three operations.
enum class Algorithm : uint8_t { ring, halving_doubling };

constexpr std::string_view name_of(Algorithm algorithm) {
  return algorithm == Algorithm::ring ? "ring" : "halving-doubling";
}
constexpr bool has_algorithms(Operation operation) { return operation <= Operation::reduce_scatter; }

struct Shape {
  Operation operation = Operation::all_reduce;
  Algorithm algorithm = Algorithm::ring;
  uint32_t ranks = 1;
  uint64_t length = 0;
  uint64_t chunk = std::numeric_limits<uint64_t>::max();  // the longest write
  uint32_t root = 0;
};

struct Range {
  uint64_t offset = 0;
  uint64_t length = 0;

  uint64_t end() const { return offset + length; }
  bool operator==(const Range&) const = default;
};

// Where part `index` begins when `length` is cut into `parts`, the longer ones first.
constexpr uint64_t cut(uint64_t length, uint32_t parts, uint32_t index) {
  return length / parts * index + std::min<uint64_t>(index, length % parts);
}

// What one rank sends to another in one step, as both of them see it.
struct Transfer {
  uint32_t from = 0;
  uint32_t to = 0;
  uint32_t lane = 0;  // tells apart the connections from one rank, and also those to one rank
  Range source;
  uint64_t destination = 0;  // the offset at the receiver
  bool reduces = false;      // otherwise it is copied

  bool operator==(const Transfer&) const = default;
};

// A place in a rank's sequence of writes, or of receipts.
struct Position {
  uint32_t step = 0;
  uint64_t chunk = 0;

  bool operator<(const Position& other) const {
    return step != other.step ? step < other.step : chunk < other.chunk;
  }
};

struct Connection {
  uint32_t from = 0;
  uint32_t to = 0;
  uint32_t lane = 0;
};

class Schedule {
 public:
  // The shape needs from 1 to 2^31 ranks, a root among them, and a chunk of at least 1.
  explicit Schedule(const Shape& shape);

  const Shape& shape() const { return shape_; }
  uint32_t steps() const { return steps_; }
  Range block(uint32_t rank) const;

  // A rank may sit a step out.
  std::optional<Transfer> send(uint32_t rank, uint32_t step) const;
  std::optional<Transfer> receive(uint32_t rank, uint32_t step) const;

  // A transfer is at least one write, even if it is empty.
  uint64_t chunks(const Transfer& transfer) const {
    return transfer.source.length == 0 ? 1 : (transfer.source.length - 1) / shape_.chunk + 1;
  }
  Range chunk(const Transfer& transfer, uint64_t index) const {
    const uint64_t skipped = index * shape_.chunk;
    return {transfer.source.offset + skipped, std::min(shape_.chunk, transfer.source.length - skipped)};
  }
  // A write waits until its sender has taken everything before the result.
  Position prerequisite(Position write) const;

  // Connections go one way, and are numbered without gaps.
  uint32_t lanes() const;
  uint64_t connections() const;
  uint64_t connection_of(const Transfer& transfer) const;
  Connection connection(uint64_t number) const;
  // Whether the connection that a rank uses in this step is used in no later one.
  bool is_last_use(uint32_t step) const;

  // Over all ranks. The count of writes is close, and never too low.
  double total_length() const;
  double total_writes() const;

 private:
  bool halves() const { return shape_.algorithm == Algorithm::halving_doubling; }
  uint32_t after(uint32_t rank, uint32_t distance) const;
  uint32_t before(uint32_t rank, uint32_t distance) const { return after(rank, shape_.ranks - distance); }
  uint32_t lane_of(uint32_t step) const { return shape_.operation == Operation::all_to_all ? step : 0; }

  Shape shape_;
  uint32_t steps_ = 0;
};

// As nccl-tests defines them. Algorithm bandwidth is the counted length over the time, and bus bandwidth is
// that times the factor, which makes it comparable with a NIC's rate whatever the number of ranks.
double counted_length(const Shape& shape);
double bus_factor(const Shape& shape);

}  // namespace mrc::collective

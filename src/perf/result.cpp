#include "perf/result.hpp"

#include <numeric>

namespace mrc::perf {
namespace {

double per_second(uint64_t count, Duration elapsed) {
  return elapsed > Duration::zero() ? static_cast<double>(count) / to_seconds(elapsed) : 0;
}

double bits(uint64_t bytes) { return 8 * static_cast<double>(bytes); }

}  // namespace

uint64_t Flow::writes() const {
  return std::accumulate(writes_by_qp.begin(), writes_by_qp.end(), uint64_t{0});
}

double Flow::writes_per_second() const { return per_second(writes(), elapsed); }

double Flow::bits_per_second() const { return writes_per_second() * bits(size); }

double Flow::bits_per_second(size_t qp) const { return per_second(writes_by_qp[qp], elapsed) * bits(size); }

double Flow::fairness() const {
  const auto sum = static_cast<double>(writes());
  double squares = 0;
  for (const uint64_t count : writes_by_qp)
    squares += static_cast<double>(count) * static_cast<double>(count);
  return squares > 0 ? sum * sum / (static_cast<double>(writes_by_qp.size()) * squares) : 1;
}

uint64_t Step::writes() const { return forward.writes() + (reverse ? reverse->writes() : 0); }

double Step::writes_per_second() const {
  return forward.writes_per_second() + (reverse ? reverse->writes_per_second() : 0);
}

double Step::bits_per_second() const { return writes_per_second() * bits(forward.size); }

}  // namespace mrc::perf

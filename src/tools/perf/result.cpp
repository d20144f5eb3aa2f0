#include "tools/perf/result.hpp"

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
  const bool took_turns = !turns_by_qp.empty();
  double sum = 0;
  double squares = 0;
  double contenders = 0;
  for (size_t qp = 0; qp < writes_by_qp.size(); ++qp) {
    if (took_turns && writes_by_qp[qp] == 0) continue;  // the time was up before its first
    const double rate = per_second(writes_by_qp[qp], took_turns ? turns_by_qp[qp] : elapsed);
    sum += rate;
    squares += rate * rate;
    ++contenders;
  }
  return squares > 0 ? sum * sum / (contenders * squares) : 1;
}

uint64_t Step::writes() const { return forward.writes() + (reverse ? reverse->writes() : 0); }

double Step::writes_per_second() const {
  return forward.writes_per_second() + (reverse ? reverse->writes_per_second() : 0);
}

double Step::bits_per_second() const { return writes_per_second() * bits(forward.size); }

}  // namespace mrc::perf

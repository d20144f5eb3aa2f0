#include "sim/paper/claim.hpp"

#include <fmt/core.h>

namespace mrc::paper {
namespace {

std::string number_text(double value) {
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string amount_text(double value, const std::string& unit) {
  return number_text(value) + (unit.empty() || unit == "%" || unit == "x" ? "" : " ") + unit;
}

}  // namespace

Tolerance at_least(double low, std::string why) { return {.low = low, .why = std::move(why)}; }
Tolerance at_most(double high, std::string why) { return {.high = high, .why = std::move(why)}; }

Tolerance within(double share, double of, std::string why) {
  return {of * (1 - share), of * (1 + share), std::move(why)};
}

Tolerance about_rate(double gbps) {
  return within(0.02, gbps, "the paper rounds, and does not give its framing");
}

Tolerance about_percent(double percent) {
  return {percent - 10, percent + 10, "a round fraction, so ten points either way"};
}

Tolerance hardly_lower() { return at_least(95, "a twentieth is about the least that a plot would show"); }
Tolerance none_at_all() { return {0, 0, "one would be too many"}; }

Claim as_assumed(Claim claim) {
  claim.if_within = Verdict::assumed;
  return claim;
}

Verdict Claim::verdict() const {
  if (!tolerance) return Verdict::unjudged;
  return tolerance->low <= simulated && simulated <= tolerance->high ? if_within : Verdict::differs;
}

std::string Claim::simulated_text() const {
  return std::isfinite(simulated) ? amount_text(simulated, unit) : "none";
}

std::string Claim::accepted_text() const {
  if (!tolerance || std::isnan(tolerance->low) || std::isnan(tolerance->high)) return "-";
  if (tolerance->low == tolerance->high) return amount_text(tolerance->low, unit);
  if (std::isinf(tolerance->high)) return ">= " + amount_text(tolerance->low, unit);
  if (std::isinf(tolerance->low)) return "<= " + amount_text(tolerance->high, unit);
  return number_text(tolerance->low) + " to " + amount_text(tolerance->high, unit);
}

}  // namespace mrc::paper

#pragma once

// One published statement, beside what the simulator makes of it.

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mrc::paper {

// The values that count as agreement. They follow from the paper's words, never from our results.
struct Tolerance {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  std::string why;
};

Tolerance at_least(double low, std::string why);
Tolerance at_most(double high, std::string why);
Tolerance within(double share, double of, std::string why);

// What the paper's recurring phrases are taken to mean.
Tolerance about_rate(double gbps);
Tolerance about_percent(double percent);
Tolerance hardly_lower();  // of a percentage of the undisturbed rate
Tolerance none_at_all();

enum class Verdict : uint8_t { agrees, differs, assumed, calibration, unjudged };

constexpr std::array<std::string_view, 5> kVerdictNames{"agrees", "differs", "as assumed", "calibration",
                                                        "not judged"};

constexpr std::string_view name_of(Verdict verdict) { return kVerdictNames[static_cast<size_t>(verdict)]; }

struct Claim {
  std::string what;
  std::string published;
  double simulated = 0;  // NaN if the run has no such figure
  std::string unit;
  std::optional<Tolerance> tolerance;  // none if the paper gives nothing to hold it against
  std::string caveat;                  // the likely cause, should it differ
  Verdict if_within = Verdict::agrees;

  Verdict verdict() const;
  std::string simulated_text() const;
  std::string accepted_text() const;
};

// For a figure that follows from something that the scenario had to choose, and so confirms little.
Claim as_assumed(Claim claim);

}  // namespace mrc::paper

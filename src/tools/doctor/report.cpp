#include "tools/doctor/report.hpp"

#include <fmt/core.h>

namespace mrc::doctor {

Report report_on(const std::vector<Finding>& findings) {
  std::string text;
  std::vector<Json> checks;
  bool usable = true;
  for (const Finding& finding : findings) {
    usable = usable && finding.verdict != Finding::Verdict::problem;
    text += fmt::format("{:<9}{:<13}{}\n", to_string(finding.verdict), finding.check, finding.detail);
    if (!finding.remedy.empty()) text += fmt::format("{:<22}try: {}\n", "", finding.remedy);
    checks.push_back(Json::object({{"check", finding.check},
                                   {"verdict", to_string(finding.verdict)},
                                   {"detail", finding.detail},
                                   {"remedy", finding.remedy.empty() ? Json() : Json(finding.remedy)}}));
  }
  return {usable, text, Json::object({{"ok", usable}, {"checks", checks}})};
}

}  // namespace mrc::doctor

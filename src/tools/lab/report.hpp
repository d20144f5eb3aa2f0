#pragma once

// What the commands of `mrc lab` print.

#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "tools/lab/control_messages.hpp"

namespace mrc::lab {

std::string welcome_text(const LabStatus& status);  // the hosts, and what to try
std::string status_text(const LabStatus& status);
std::string down_text(const LabStatus& status);
std::string list_text(const std::vector<LabStatus>& labs);
std::string fault_text(const FaultStatus& fault);
std::string heal_text(const std::string& where, const std::vector<FaultStatus>& healed,
                      const std::vector<FaultStatus>& left);

Json list_json(const std::vector<LabStatus>& labs);
Json summary_json(const LabStatus& status);
Json status_json(const LabStatus& status);
Json fault_json(const FaultStatus& fault);
Json faults_json(const std::vector<FaultStatus>& faults);

}  // namespace mrc::lab

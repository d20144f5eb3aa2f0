#pragma once

// What the commands of `mrc lab` print.

#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "tools/lab/control_messages.hpp"

namespace mrc::cli {

std::string welcome_text(const lab::LabStatus& status);  // the hosts, and what to try
std::string status_text(const lab::LabStatus& status);
std::string farewell_text(const lab::LabStatus& status);
std::string list_text(const std::vector<lab::LabStatus>& labs);
std::string fault_text(const lab::FaultStatus& fault);

Json summary_json(const lab::LabStatus& status);
Json status_json(const lab::LabStatus& status);
Json fault_json(const lab::FaultStatus& fault);
Json faults_json(const std::vector<lab::FaultStatus>& faults);

}  // namespace mrc::cli

#pragma once

// A switch's table as the tables of SONiC's config_db.json.

#include <string>
#include <string_view>

#include "fabric/model/config.hpp"

namespace mrc::plan {

std::string format_sonic_config(const fabric::FabricConfig& config, fabric::Node node,
                                const fabric::SwitchTable& table);

// Tables and fields that do not bear on forwarding are passed over. Throws BadInput with the entry and the
// cause.
fabric::SwitchTable parse_sonic_config(std::string_view text, const std::string& file,
                                       const fabric::FabricConfig& config, fabric::Node node);

}  // namespace mrc::plan

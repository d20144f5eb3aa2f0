#pragma once

// htsim's two input formats, as docs/reference/htsim.md describes them. Everything here throws BadInput with
// the file, the line, the cause and a suggestion.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fabric/model/faults.hpp"
#include "sim/scenario/flows.hpp"

namespace mrc::scenario::htsim {

struct Topo {
  std::vector<std::pair<std::string, std::string>> settings;  // the keys and values of its [fabric] table
  std::vector<std::string> warnings;
};

Topo read_topo(std::string_view text, const std::string& file_name);

// Nothing in a file says which it uses.
enum class StartUnit : uint8_t { microseconds, picoseconds };

// A .cm file. It is read before its fabric is known, since it may be all that there is to size one by.
struct Matrix {
  struct Number {
    uint32_t value = 0;
    uint32_t line = 0;  // 0 if the file does not give it
  };

  struct Failure {
    fabric::Tier tier;
    uint32_t index;
    uint32_t uplink;
    uint32_t line;
  };

  std::string file_name;
  Number nodes;
  Number highest_host;
  Flows flows;
  std::vector<Failure> failures;
  std::vector<std::string> warnings;

  uint32_t nics() const { return nodes.line > 0 ? nodes.value : highest_host.value + 1; }
};

Matrix read_matrix(std::string_view text, const std::string& file_name,
                   StartUnit unit = StartUnit::microseconds);
void check_hosts(const Matrix& matrix, const fabric::Topology& topology);
std::vector<fabric::Fault> faults_of(const Matrix& matrix, const fabric::Topology& topology);

}  // namespace mrc::scenario::htsim

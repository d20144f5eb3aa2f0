#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace mrc::cli;
  const std::vector<CommandEntry> commands{};
  return static_cast<int>(run_command_line(commands, argc, argv));
}

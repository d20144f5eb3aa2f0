#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace mrc::cli;
  const std::vector<CommandEntry> commands{
      {"demo", "Watch real bytes cross eight planes while one is cut", demo_command},
      {"send", "Send a file or standard input to 'mrc recv'", send_command},
      {"recv", "Receive one stream into a file or standard output", recv_command},
      {"perf", "Measure bandwidth, message rate or latency", perf_command},
  };
  return static_cast<int>(run_command_line(commands, argc, argv));
}

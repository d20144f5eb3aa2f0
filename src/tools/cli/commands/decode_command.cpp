#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/os/file_descriptor.hpp"
#include "fabric/capture/explain.hpp"
#include "fabric/capture/json_line.hpp"
#include "fabric/capture/summary.hpp"
#include "tools/cli/commands/commands.hpp"

namespace mrc::cli {
namespace {

constexpr size_t kFlushSize = size_t{64} * 1024;

class DecodeCommand : public Command {
 public:
  void declare(Options& options) override {
    options.positional("FILE", "A pcap or pcapng capture; - is standard input", path_);
    options.flag("--verbose", "Show every field under each packet's line", verbose_);
    options.add("--port", "N,...", "Take all traffic to these UDP ports as MRC, like 4971",
                [this](const std::string& list) { parse_ports(list); });
    options.footer(
        "MRC on any other port is recognised by its iCRC or seal. With --json each packet is one object on "
        "a\n"
        "line, and the summary goes to standard error.\n\n"
        "Example: tcpdump -i eth1 -U -w - udp | mrc decode -");
  }

  Exit run(const Output& output) override {
    if (path_ == "-" && isatty(STDIN_FILENO))
      throw BadInput{"standard input is a terminal; pipe a capture in"};
    capture::Reader reader{path_};
    try {
      if (!print_packets(reader, output)) return Exit::done;
    } catch (const BadInput&) {
      print_summary(output);
      throw;
    }
    print_summary(output);
    if (summary_.packets() == 0) output.note("the capture holds no MRC packet");
    return Exit::done;
  }

 private:
  void parse_ports(const std::string& list) {
    for (const std::string& port : split_list(list, ','))
      ports_.push_back(static_cast<uint16_t>(parse_whole_number(port, 1, UINT16_MAX)));
  }

  // False if whoever reads the output has had enough.
  bool print_packets(capture::Reader& reader, const Output& output) {
    capture::Dissector dissector{ports_};
    while (const auto record = reader.next()) {
      const capture::Dissection dissection = dissector.dissect(*record);
      summary_.add(*record, dissection);
      for (const capture::Sighting& sighting : dissection.packets) {
        pending_ +=
            output.json() ? json_line(*record, sighting) : explain(*record, sighting, summary_.start());
        if (verbose_ && !output.json()) pending_ += explain_fields(*record, sighting);
      }
      if ((reader.live() || pending_.size() >= kFlushSize) && !flush()) return false;
    }
    return true;
  }

  void print_summary(const Output& output) {
    if (!output.json()) pending_ += (summary_.packets() > 0 ? "\n" : "") + summary_.text();
    flush();
    if (output.json()) put(stderr, summary_.text());
    if (summary_.undecided() > 0)
      output.note(
          fmt::format("the snap length left too little of {} of the other frames to recognise MRC; "
                      "name its port with --port, or capture whole frames",
                      summary_.undecided()));
  }

  bool flush() {
    const bool written = put(stdout, pending_);
    if (!written && errno != EPIPE) throw system_failure("writing the result");
    pending_.clear();
    return written;
  }

  std::string path_;
  bool verbose_ = false;
  std::vector<uint16_t> ports_;
  capture::Summary summary_;
  std::string pending_;  // whole lines, so that an interruption leaves none half written
};

}  // namespace

std::unique_ptr<Command> decode_command() { return std::make_unique<DecodeCommand>(); }

}  // namespace mrc::cli

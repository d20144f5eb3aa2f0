#include "fabric/capture/reader.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "protocol/wire/bytes.hpp"
#include "softmrc/error.hpp"

namespace mrc::capture {
namespace {

constexpr size_t kAddressesSize = 12;
constexpr uint16_t kIpv4Type = 0x0800;
constexpr uint16_t kIpv6Type = 0x86dd;

struct LinkHeader {
  size_t size = 0;
  std::optional<size_t> type_offset;  // without an EtherType, the IP version tells
};

std::optional<LinkHeader> link_header(int link_type) {
  switch (link_type) {
    case DLT_EN10MB: return LinkHeader{14, kAddressesSize};
    case DLT_LINUX_SLL: return LinkHeader{16, 14};
    case DLT_LINUX_SLL2: return LinkHeader{20, 0};
    case DLT_NULL:
    case DLT_LOOP: return LinkHeader{4};
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6: return LinkHeader{0};
    default: return std::nullopt;
  }
}

// A damaged file can state any time.
Time time_of(const timeval& stamp) {
  constexpr int64_t kLastSecond = int64_t{1} << 33;
  return std::chrono::seconds{std::clamp<int64_t>(stamp.tv_sec, 0, kLastSecond)} +
         Duration{std::clamp<int64_t>(stamp.tv_usec, 0, 999'999'999)};
}

std::string why_not_a_capture(int first_byte, const char* library_message) {
  constexpr int kGzipStart = 0x1f;
  if (first_byte == EOF) return "it is empty";
  if (first_byte == kGzipStart) return "it looks compressed; pipe it through zcat";
  return library_message;
}

}  // namespace

Reader::Reader(const std::string& path)
    : name_(path == "-" ? "standard input" : path), file_(nullptr, pcap_close) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  std::unique_ptr<std::FILE, decltype(close)> stream{path == "-" ? stdin : std::fopen(path.c_str(), "rbe")};
  const int first_byte = stream ? std::ungetc(std::getc(stream.get()), stream.get()) : EOF;
  if (!stream || std::ferror(stream.get()))
    throw BadInput{fmt::format("cannot read {}: {}", name_, std::generic_category().message(errno))};

  struct stat status {};
  live_ = fstat(fileno(stream.get()), &status) != 0 || !S_ISREG(status.st_mode);

  std::array<char, PCAP_ERRBUF_SIZE> message{};
  std::FILE* opened = stream.release();  // libpcap keeps it, unless it fails
  file_.reset(pcap_fopen_offline_with_tstamp_precision(opened, PCAP_TSTAMP_PRECISION_NANO, message.data()));
  if (!file_) {
    stream.reset(opened);
    throw BadInput{fmt::format("{} is not a pcap or pcapng capture: {}", name_,
                               why_not_a_capture(first_byte, message.data()))};
  }

  link_type_ = pcap_datalink(file_.get());
  if (!link_header(link_type_))
    throw BadInput{
        fmt::format("{} has the link type {}; only Ethernet, Linux cooked and raw IP can be decoded", name_,
                    pcap_datalink_val_to_description_or_dlt(link_type_))};
}

std::optional<Record> Reader::next() {
  pcap_pkthdr* header = nullptr;
  const uint8_t* data = nullptr;
  const int result = pcap_next_ex(file_.get(), &header, &data);
  if (result == PCAP_ERROR_BREAK) return std::nullopt;
  if (result != 1) {
    const char* fault = std::feof(pcap_file(file_.get())) ? "is cut short in" : "cannot be read from";
    throw BadInput{fmt::format("{} {} frame {}: {}", name_, fault, count_ + 1, pcap_geterr(file_.get()))};
  }
  const uint32_t size = std::max(header->len, header->caplen);
  return Record{.number = ++count_,
                .time = time_of(header->ts),
                .size = size,
                .bytes = as_ethernet({data, header->caplen}),
                .missing = size - header->caplen};
}

std::span<const uint8_t> Reader::as_ethernet(std::span<const uint8_t> bytes) {
  if (link_type_ == DLT_EN10MB) return bytes;
  const LinkHeader link = link_header(link_type_).value_or(LinkHeader{});
  if (bytes.size() <= link.size) return {};
  const auto packet = bytes.subspan(link.size);
  const uint16_t type_by_version = packet[0] >> 4 == 4 ? kIpv4Type : kIpv6Type;

  rewritten_.assign(kAddressesSize + 2, 0);
  wire::store16(&rewritten_[kAddressesSize],
                link.type_offset ? wire::load16(&bytes[*link.type_offset]) : type_by_version);
  rewritten_.insert(rewritten_.end(), packet.begin(), packet.end());
  return rewritten_;
}

}  // namespace mrc::capture

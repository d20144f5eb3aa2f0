#include "fabric/capture/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pcap/pcap.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/os/named_descriptor.hpp"
#include "softmrc/error.hpp"

namespace mrc::capture {
namespace {

constexpr uint32_t kNanosecondMagic = 0xa1b23c4d;
constexpr uint32_t kSnapLength = 262144;  // the most that libpcap reads
constexpr size_t kFlushSize = size_t{256} * 1024;

// libpcap's own writer goes through stdio, which splits records between writes and hides failures.
struct RecordHeader {
  uint32_t seconds;
  uint32_t nanoseconds;
  uint32_t kept_size;
  uint32_t size;
};

template <class Header>
std::span<const uint8_t> bytes_of(const Header& header) {
  return {reinterpret_cast<const uint8_t*>(&header), sizeof header};
}

// Returns how much was written. If that is not everything, errno says why.
size_t write_all(int file, std::span<const uint8_t> bytes) {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t written = ::write(file, bytes.data() + done, bytes.size() - done);
    if (written < 0 && errno != EINTR) break;
    done += std::max<ssize_t>(written, 0);
  }
  return done;
}

std::string cause(int code) { return std::generic_category().message(code); }

}  // namespace

Writer::Writer(std::string path, uint64_t limit) : path_(std::move(path)), limit_(limit) {
  refuse_appending(path_);
  buffer_.reserve(kFlushSize + sizeof(RecordHeader) + kSnapLength);
  file_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file_ < 0) throw BadInput{fmt::format("cannot create the capture {}: {}", path_, cause(errno))};

  const pcap_file_header header{.magic = kNanosecondMagic,
                                .version_major = PCAP_VERSION_MAJOR,
                                .version_minor = PCAP_VERSION_MINOR,
                                .snaplen = kSnapLength,
                                .linktype = DLT_EN10MB};
  saved_bytes_ = write_all(file_, bytes_of(header));
  if (saved_bytes_ == sizeof header) return;
  const int code = errno;
  ::close(file_);
  throw Error{fmt::format("cannot write the capture {}: {}", path_, cause(code))};
}

Writer::~Writer() {
  flush();
  ::close(file_);
}

void Writer::append(Time time, std::span<const uint8_t> frame) {
  const auto kept = frame.first(std::min<size_t>(frame.size(), kSnapLength));
  const RecordHeader header{.seconds = static_cast<uint32_t>(time / 1s),
                            .nanoseconds = static_cast<uint32_t>((time % 1s).count()),
                            .kept_size = static_cast<uint32_t>(kept.size()),
                            .size = static_cast<uint32_t>(frame.size())};
  for (const auto part : {bytes_of(header), kept}) buffer_.insert(buffer_.end(), part.begin(), part.end());
  ++buffered_frames_;
  if (buffer_.size() >= kFlushSize || stopped()) flush();
}

void Writer::flush() {
  const size_t written = write_all(file_, buffer_);
  if (written == buffer_.size()) {
    saved_frames_ += buffered_frames_;
    saved_bytes_ += written;
  } else {
    failure_ = errno;
    keep_whole_records(written);
  }
  buffer_.clear();
  buffered_frames_ = 0;
}

void Writer::keep_whole_records(size_t written) {
  for (size_t at = 0;;) {
    RecordHeader header{};
    std::memcpy(&header, &buffer_[at], sizeof header);
    const size_t size = sizeof header + header.kept_size;
    at += size;
    if (at > written) break;
    ++saved_frames_;
    saved_bytes_ += size;
  }
  std::ignore = ::ftruncate(file_, static_cast<off_t>(saved_bytes_));  // a pipe cannot be cut
}

void Writer::finish() {
  flush();
  if (failure_ != 0) throw Error{summary()};
}

std::string Writer::summary() const {
  const std::string done =
      fmt::format("captured {} frame{} in {}", frames(), frames() == 1 ? "" : "s", path_);
  if (failure_ != 0) return fmt::format("{}, then could not write: {}", done, cause(failure_));
  return missed() == 0 ? done : fmt::format("{}, and stopped at that limit ({} more passed)", done, missed());
}

void refuse_appending(const std::string& path) {
  std::error_code error;
  if (named_descriptor(path) && std::filesystem::file_size(path, error) > 0 && !error)
    throw BadInput{fmt::format("cannot add a capture to {}, which is not empty; name a new file", path)};
}

Duration steady_clock_epoch() {
  return std::chrono::system_clock::now().time_since_epoch() -
         std::chrono::steady_clock::now().time_since_epoch();
}

}  // namespace mrc::capture

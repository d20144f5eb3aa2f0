#include "base/text/text_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "base/core/units.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/text/setting.hpp"

namespace mrc {
namespace {

constexpr size_t kTellingBytes = 4096;

[[noreturn]] void cannot_read(const std::string& path) {
  throw BadInput(system_failure("cannot read " + path).what());
}

void require_within(size_t size, size_t largest, const std::string& path) {
  if (size > largest)
    throw BadInput(fmt::format("{}: is larger than the limit of {}", path, format_size(largest)));
}

}  // namespace

// It may be a pipe. What is too large or not text is refused as soon as that shows.
std::string read_text_file(const std::string& path, size_t largest) {
  const FileDescriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) cannot_read(path);
  const size_t stated = S_ISREG(status.st_mode) ? status.st_size : 0;
  require_within(stated, largest, path);

  std::string text;
  std::array<char, 16384> block{};
  while (const ssize_t count = read(file.get(), block.data(), block.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot_read(path);
    const size_t before = text.size();
    require_within(before + count, largest, path);
    try {
      if (before > 0 && stated > text.capacity()) text.reserve(stated);
      text.append(block.data(), count);
    } catch (const std::bad_alloc&) {
      throw BadInput(fmt::format("{}: is too large for the memory that is left; the limit is otherwise {}",
                                 path, format_size(largest)));
    }
    if (before < kTellingBytes) require_plain_text(text, path);
  }
  return text;
}

void require_plain_text(std::string_view text, std::string_view file_name) {
  const auto refuse = [&](std::string_view cause) {
    throw BadInput(fmt::format("{}: {}", file_name, cause));
  };
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) refuse("is in UTF-16; save it as UTF-8");
  if (text.starts_with("{\\rtf")) refuse("is in rich text; save it as plain text");
  if (text.substr(0, kTellingBytes).find('\0') != std::string_view::npos)
    refuse("is not plain text; unpack it, or save it as UTF-8");
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

void refuse_for_memory(std::string_view file_name) {
  throw BadInput(fmt::format("{}: is too large for the memory that is left", file_name));
}

}  // namespace mrc

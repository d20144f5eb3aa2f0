#include "base/text/text_file.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "base/core/units.hpp"
#include "base/os/file_descriptor.hpp"
#include "softmrc/error.hpp"

namespace mrc {

// In blocks, because it may be a pipe that never ends.
std::string read_text_file(const std::string& path, size_t largest) {
  const auto require_within_limit = [&](size_t size) {
    if (size > largest)
      throw BadInput(fmt::format("{}: is larger than the limit of {}", path, format_size(largest)));
  };
  std::error_code not_regular;
  const size_t stated = std::filesystem::file_size(path, not_regular);
  if (!not_regular) require_within_limit(stated);

  std::ifstream file{path, std::ios::binary};
  std::string text;
  std::array<char, 16384> buffer{};
  try {
    while (file.read(buffer.data(), buffer.size()).gcount() > 0) {
      const std::string_view block{buffer.data(), static_cast<size_t>(file.gcount())};
      require_within_limit(text.size() + block.size());
      require_plain_text(block, path);
      if (text.empty() && !not_regular) text.reserve(stated);
      text += block;
    }
  } catch (const std::bad_alloc&) {
    throw BadInput(fmt::format("{}: is too large for the memory that is left; the limit is otherwise {}",
                               path, format_size(largest)));
  }
  if (!file.eof()) throw BadInput(system_failure("cannot read " + path).what());
  return text;
}

void require_plain_text(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos)
    throw BadInput(fmt::format("{}: is not plain text; unpack it, or save it as UTF-8", file_name));
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

void refuse_for_memory(std::string_view file_name) {
  throw BadInput(fmt::format("{}: is too large for the memory that is left", file_name));
}

}  // namespace mrc

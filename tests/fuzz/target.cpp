#include "target.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "base/text/setting.hpp"
#include "base/text/text_file.hpp"

namespace mrc::fuzz {

MemoryFile::MemoryFile(std::string_view content) : file_(memfd_create("input", MFD_CLOEXEC)) {
  MRC_CHECK(write(file_.get(), content.data(), content.size()) == std::ssize(content));
}

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

Seeds source_files(std::string_view folder, std::string_view ending) {
  namespace fs = std::filesystem;
  Seeds seeds;
  for (const auto& entry : fs::recursive_directory_iterator(fs::path(MRC_SOURCE) / folder))
    if (entry.path().extension() == ending) seeds.push_back(read_text_file(entry.path()));
  MRC_CHECK(!seeds.empty());
  std::sort(seeds.begin(), seeds.end());
  return seeds;
}

}  // namespace mrc::fuzz

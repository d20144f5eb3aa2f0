#include "sim/study/files.hpp"

#include <fmt/core.h>

#include <fstream>
#include <string>

#include "base/text/whole_file.hpp"
#include "softmrc/error.hpp"

namespace mrc::study {
namespace {

namespace fs = std::filesystem;

bool has_mark(const fs::path& path, std::string_view mark) {
  std::string start(4096, '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.find(mark) != std::string::npos;
}

}  // namespace

void check_files(const fs::path& folder, std::initializer_list<OwnFile> files) {
  std::error_code error;
  fs::path existing = fs::absolute(folder, error);
  fs::path first_missing;
  for (;
       existing.has_relative_path() && fs::symlink_status(existing, error).type() == fs::file_type::not_found;
       existing = existing.parent_path())
    first_missing = existing;
  if (!fs::is_directory(existing, error))
    throw BadInput(
        fmt::format("cannot make the folder '{}': '{}' is not a folder", folder.string(), existing.string()));
  if (!first_missing.empty()) {
    const WholeFile trial{first_missing};
    return;
  }
  for (const OwnFile& file : files) {
    const fs::path path = folder / file.name;
    const fs::file_status status = fs::symlink_status(path, error);
    if (fs::exists(status) && !(fs::is_regular_file(status) && has_mark(path, file.mark))) {
      throw BadInput(fmt::format(
          "the results would replace '{}', which is not from an earlier run; choose another folder",
          path.string()));
    }
    const WholeFile trial{path};
  }
}

void save_file(const fs::path& folder, const OwnFile& file, std::string_view content) {
  std::error_code reported_below;
  fs::create_directories(folder, reported_below);
  WholeFile whole{folder / file.name};
  whole.write(content);
  whole.commit();
}

}  // namespace mrc::study

#pragma once

// A study's own files in a user's folder.

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace mrc::study {

struct OwnFile {
  std::string_view name;
  std::string_view mark;  // near the start of each that we have written
};

constexpr std::string_view kPageMark = R"(name="generator" content="SoftMRC)";

// Throws BadInput if the files could not be written, or would replace ones that are not ours. Leaves nothing
// behind.
void check_files(const std::filesystem::path& folder, std::initializer_list<OwnFile> files);
// Makes the folder if need be. Throws Error.
void save_file(const std::filesystem::path& folder, const OwnFile& file, std::string_view content);

}  // namespace mrc::study

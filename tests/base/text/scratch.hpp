#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

#include "softmrc/error.hpp"

namespace mrc::test {

// A temporary folder.
class Scratch {
 public:
  Scratch() {
    std::string name = testing::TempDir() + "mrc-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw Error("cannot make " + name);
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  std::filesystem::path write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream{path_ / name, std::ios::binary} << content;
    return path_ / name;
  }

  std::string read(const std::string& name) const {
    std::ostringstream content;
    content << std::ifstream{path_ / name, std::ios::binary}.rdbuf();
    return content.str();
  }

  std::set<std::string> names(const std::string& folder = ".") const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator{path_ / folder})
      names.insert(entry.path().filename());
    return names;
  }

 private:
  std::filesystem::path path_;
};

template <class Work>
testing::AssertionResult refuses(const Work& work, std::string_view cause) {
  try {
    work();
  } catch (const BadInput& error) {
    if (std::string_view{error.what()}.find(cause) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it said: " << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

}  // namespace mrc::test

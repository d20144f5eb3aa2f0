#include "tools/transfer/files.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/loop.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

#include "tools/transfer/descriptors.hpp"
#include "tools/transfer/digest.hpp"
#include "tools/transfer/staged_file.hpp"

namespace mrc::transfer {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

void finish(Sink& sink) {
  sink.sync();
  sink.commit();
}

class Files : public testing::Test {
 protected:
  Files() {
    std::string name = fs::temp_directory_path() / "mrc-files-XXXXXX";
    folder_ = mkdtemp(name.data());
  }
  ~Files() override { fs::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ / name; }
  void create(const std::string& name, const std::string& text) const { std::ofstream(path(name)) << text; }

  std::string contents(const std::string& name) const {
    std::string text;
    std::getline(std::ifstream(path(name)), text);
    return text;
  }

  Names names() const {
    Names found;
    for (const auto& entry : fs::directory_iterator(folder_)) found.insert(entry.path().filename());
    return found;
  }

 private:
  fs::path folder_;
};

class Staged : public Files, public testing::WithParamInterface<StagedFile::Staging> {};

INSTANTIATE_TEST_SUITE_P(Both, Staged,
                         testing::Values(StagedFile::Staging::unnamed, StagedFile::Staging::hidden),
                         [](const auto& test) { return test.index == 0 ? "Unnamed" : "Hidden"; });

TEST_P(Staged, AppearsOnlyOnCommit) {
  StagedFile file(path("out"), GetParam());
  EXPECT_EQ(names(), Names{});
  file.write(bytes_of("new"));
  file.sync();
  EXPECT_FALSE(fs::exists(path("out")));
  file.commit();
  EXPECT_EQ(names(), Names{"out"});
  EXPECT_EQ(contents("out"), "new");
}

TEST_P(Staged, MayBeEmptyAndHaveTheLongestName) {
  const std::string name(255, 'n');
  StagedFile file(path(name), GetParam());
  finish(file);
  EXPECT_EQ(fs::file_size(path(name)), 0U);
}

TEST_P(Staged, AbandonedLeavesTheOldFileAndNothingElse) {
  create("out", "old");
  StagedFile(path("out"), GetParam()).write(bytes_of("new"));
  EXPECT_EQ(names(), Names{"out"});
  EXPECT_EQ(contents("out"), "old");
}

TEST_P(Staged, AFailedCommitLeavesNothing) {
  {
    StagedFile file(path("out"), GetParam());
    fs::create_directory(path("out"));
    EXPECT_THROW(finish(file), Error);
  }
  EXPECT_EQ(names(), Names{"out"});
}

TEST_P(Staged, ReplacesAFileAndKeepsItsPermissions) {
  create("out", "older and longer");
  fs::permissions(path("out"), fs::perms(0750));
  StagedFile file(path("out"), GetParam());
  file.write(bytes_of("new"));
  finish(file);
  EXPECT_EQ(contents("out"), "new");
  EXPECT_EQ(fs::status(path("out")).permissions(), fs::perms(0750));
}

TEST_F(Files, ASinkWritesThroughLinksEvenToAMissingFile) {
  fs::create_directory(path("deeper"));
  fs::create_symlink(path("deeper/second"), path("first"));
  fs::create_symlink("../target", path("deeper/second"));
  const auto sink = open_sink(path("first"));
  sink->write(bytes_of("new"));
  finish(*sink);
  EXPECT_TRUE(fs::is_symlink(path("first")));
  EXPECT_EQ(contents("target"), "new");
}

TEST_F(Files, UnusablePathsAreBadInput) {
  create("file", "");
  fs::create_symlink("loop", path("loop"));
  for (const std::string& bad : {path(""), path("."), path("missing/out"), path("missing/"), path("file/out"),
                                 path("loop"), path(std::string(256, 'n')), std::string()}) {
    EXPECT_THROW(open_sink(bad), BadInput) << bad;
    EXPECT_THROW(open_source(bad), BadInput) << bad;
  }
  EXPECT_EQ(names(), (Names{"file", "loop"}));
}

TEST_F(Files, InAStickyDirectoryOnlyOwnersAndRootMayReplace) {
  constexpr uid_t kNobody = 65534;
  create("theirs", "old");
  create("ours", "old");
  fs::permissions(path("theirs"), fs::perms(0666));
  fs::permissions(path("."), fs::perms(01777));
  if (geteuid() != 0 || chown(path("ours").c_str(), kNobody, kNobody) != 0) GTEST_SKIP() << "needs two users";

  ASSERT_EQ(seteuid(kNobody), 0);
  EXPECT_THROW(open_sink(path("theirs")), BadInput);
  EXPECT_NO_THROW(finish(*open_sink(path("ours"))));
  ASSERT_EQ(seteuid(0), 0);
  EXPECT_EQ(contents("theirs") + "," + contents("ours"), "old,");
  ASSERT_EQ(chown(path(".").c_str(), kNobody, kNobody), 0);
  EXPECT_NO_THROW(finish(*open_sink(path("ours"))));
}

TEST_F(Files, ASourceFailsIfItShrinksBeforeAllIsRead) {
  create("in", "12345678");
  std::vector<std::byte> buffer(8);
  const auto finished = open_source(path("in"));
  const auto unfinished = open_source(path("in"));
  EXPECT_EQ(finished->read(buffer), 8U);
  fs::resize_file(path("in"), 3);
  EXPECT_EQ(finished->read(buffer), 0U);
  EXPECT_EQ(unfinished->read(buffer), 3U);
  EXPECT_THROW(unfinished->read(buffer), Error);
}

// All that is read of `source` if `change` comes after the first four bytes, or else why it fails.
std::string read_despite(Source& source, const std::function<void()>& change) {
  std::string text;
  Digest digest;
  try {
    std::array<char, 4> buffer{};
    while (const size_t size = source.read(std::as_writable_bytes(std::span(buffer))).value()) {
      if (text.empty()) change();
      text.append(buffer.data(), size);
    }
    digest.update(bytes_of(text));
    for (bool confirmed = false; !confirmed;) confirmed = source.confirm(digest);
  } catch (const Error& error) {
    const std::string what = error.what();
    return what.substr(what.rfind("': ") + 3);
  }
  return text;
}

constexpr std::string_view kChanged = "it changed while it was being sent";

// The first eight bytes of a file, which stays open only through this mapping.
class Mapping {
 public:
  explicit Mapping(const std::string& path)
      : bytes_(static_cast<char*>(mmap(nullptr, 8, PROT_READ | PROT_WRITE, MAP_SHARED,
                                       FileDescriptor(open(path.c_str(), O_RDWR)).get(), 0))) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(bytes_, 8); }

  std::string_view text() const { return {bytes_, 8}; }
  void store(std::string_view text) const { text.copy(bytes_, 8); }

 private:
  char* bytes_;
};

class Changing : public Files {
 protected:
  // What a sender gets of "12345678" if `change` comes after the first half, or else why it fails.
  std::string sent_despite(const std::function<void()>& change) {
    create("in", "12345678");
    fs::last_write_time(path("in"), long_ago_);
    await_new_timestamp();
    return read_despite(*open_source(path("in")), change);
  }

  void overwrite(const std::string& text) const { std::fstream(path("in")) << text; }
  void restore_time() const { fs::last_write_time(path("in"), long_ago_); }

  // File times move in ticks of some milliseconds.
  void await_new_timestamp() const {
    create("tick", "x");
    for (const auto first = fs::last_write_time(path("tick")); fs::last_write_time(path("tick")) == first;)
      create("tick", "x");
  }

 private:
  fs::file_time_type long_ago_ = fs::file_time_type::clock::now() - 24h;
};

TEST_F(Changing, ASourceThatIsRewrittenFails) {
  EXPECT_EQ(sent_despite([&] { overwrite("abcdefgh"); }), kChanged);
  EXPECT_EQ(sent_despite([&] { create("in", "abcdefghij"); }), kChanged);
  const auto as_rsync_does = [&] {
    overwrite("abcdefgh");
    restore_time();
  };
  EXPECT_EQ(sent_despite(as_rsync_does), kChanged);
}

TEST_F(Changing, ASourceThatIsRewrittenThroughAMappingFails) {
  create("in", "12345678");
  const FileDescriptor in_memory(memfd_create("in", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(in_memory.get(), 8), 0);
  for (const std::string& name : {path("in"), proc_path(in_memory)}) {
    const FileDescriptor input(open(name.c_str(), O_RDONLY));
    const auto sent = [&](const std::function<void()>& change) {
      lseek(input.get(), 0, SEEK_SET);
      await_new_timestamp();
      return read_despite(*open_source(proc_path(input)), change);
    };
    std::optional<Mapping> early(std::in_place, name);
    early->store("12345678");
    EXPECT_EQ(sent([] {}), "12345678") << name;
    EXPECT_EQ(sent([&] { early->store("ABCDEFGH"); }), kChanged) << name;
    const auto store_and_leave = [&] {
      early->store("abcdefgh");
      early.reset();
    };
    EXPECT_EQ(sent(store_and_leave), kChanged) << name;
    const auto come_and_go = [&] {
      const Mapping late(name);
      EXPECT_EQ(late.text(), "abcdefgh");  // in memory, this makes the page writable too
      late.store("12345678");
    };
    EXPECT_EQ(sent(come_and_go), kChanged) << name;
  }
}

TEST_F(Changing, AnotherUsersSourceThatIsRewrittenThroughAMappingFails) {
  create("in", "12345678");
  fs::permissions(path("in"), fs::perms(0644));
  const FileDescriptor input(open(path("in").c_str(), O_RDONLY));
  const Mapping mapping(path("in"));
  mapping.store("12345678");
  await_new_timestamp();
  if (geteuid() != 0 || seteuid(65534) != 0) GTEST_SKIP() << "cannot become another user";
  const auto source = open_source(proc_path(input));
  ASSERT_EQ(seteuid(0), 0);
  EXPECT_EQ(read_despite(*source, [&] { mapping.store("abcdefgh"); }), kChanged);
}

TEST_F(Changing, ASourceWithoutAWriterIsNotReadAgain) {
  create("in", "12345678");
  struct statfs system {};
  ASSERT_EQ(statfs(path("in").c_str(), &system), 0);
  if (system.f_type == OVERLAYFS_SUPER_MAGIC) GTEST_SKIP() << "an overlay hides its writers";
  Digest of_other_bytes;
  of_other_bytes.update(bytes_of("abcdefgh"));
  EXPECT_TRUE(open_source(path("in"))->confirm(of_other_bytes));
}

TEST_F(Changing, ABlockDeviceThatIsRewrittenFails) {
  const std::string image(4096, 'x');
  create("image", image);
  const FileDescriptor backing(open(path("image").c_str(), O_RDWR));
  const FileDescriptor control(open("/dev/loop-control", O_RDWR));
  const std::string name = "/dev/loop" + std::to_string(ioctl(control.get(), LOOP_CTL_GET_FREE));
  const FileDescriptor device(open(name.c_str(), O_RDWR));
  const loop_config config{.fd = static_cast<uint32_t>(backing.get()),
                           .info = {.lo_flags = LO_FLAGS_AUTOCLEAR}};
  if (ioctl(device.get(), LOOP_CONFIGURE, &config) != 0) GTEST_SKIP() << "cannot make a loop device";
  EXPECT_EQ(read_despite(*open_source(name), [] {}), image);
  EXPECT_EQ(read_despite(*open_source(name), [&] { EXPECT_EQ(pwrite(device.get(), "abcdefgh", 8, 0), 8); }),
            kChanged);
}

TEST_F(Changing, ASourceMayGrowOrLoseItsName) {
  EXPECT_EQ(sent_despite([&] { overwrite("123456789"); }), "123456789");
  EXPECT_EQ(sent_despite([&] { fs::permissions(path("in"), fs::perms(0600)); }), "12345678");
  create("next", "abcdefgh");
  EXPECT_EQ(sent_despite([&] { fs::rename(path("next"), path("in")); }), "12345678");
}

TEST_F(Files, ADescriptorIsUsedAsItStandsUnderAnyOfItsNames) {
  create("log", "old");
  const FileDescriptor log(open(path("log").c_str(), O_WRONLY | O_APPEND));
  const std::string number = std::to_string(log.get());
  fs::create_symlink("/dev/fd/" + number, path("link"));
  for (const std::string& name : {"/dev/fd/" + number, proc_path(log), path("link")}) {
    const auto sink = open_sink(name);
    sink->write(bytes_of("+"));
    finish(*sink);
  }
  EXPECT_EQ(contents("log"), "old+++");

  const FileDescriptor input(open(path("log").c_str(), O_RDONLY));
  ASSERT_EQ(lseek(input.get(), 4, SEEK_SET), 4);
  std::vector<std::byte> buffer(8);
  EXPECT_EQ(open_source(proc_path(input))->read(buffer), 2U);
  EXPECT_THROW(open_sink(proc_path(input)), BadInput);
}

TEST_F(Files, ASourceMayMisstateItsSize) {
  std::vector<std::byte> buffer(1 << 16);
  for (const char* name : {"/proc/version", "/sys/devices/system/cpu/online"}) {
    if (!fs::exists(name)) continue;
    const auto source = open_source(name);
    EXPECT_GT(source->read(buffer), 0U);
    EXPECT_EQ(source->read(buffer), 0U);
  }
}

TEST_F(Files, NeitherEndOfAFifoBlocks) {
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  FileDescriptor both_ends(open(path("fifo").c_str(), O_RDWR));
  const auto source = open_source(path("fifo"));
  auto sink = open_sink(path("fifo"));
  both_ends = {};

  std::vector<std::byte> buffer(4 << 20);
  EXPECT_EQ(source->read(buffer), std::nullopt);
  const size_t taken = sink->write(buffer);
  EXPECT_GT(taken, 0U);
  EXPECT_EQ(sink->write(buffer), 0U);
  finish(*sink);
  sink.reset();
  EXPECT_EQ(source->read(buffer), taken);
  EXPECT_EQ(source->read(buffer), 0U);
  EXPECT_TRUE(fs::is_fifo(path("fifo")));
}

}  // namespace
}  // namespace mrc::transfer

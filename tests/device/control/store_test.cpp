#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/text/whole_file.hpp"
#include "device/control/channel.hpp"
#include "device/control/controlled.hpp"
#include "device/control/state_file.hpp"

namespace mrc::test {
namespace {

namespace fs = std::filesystem;

class Stored : public Controlled {
 protected:
  void disable(engine::PortMask ports) const {
    store_.change([&](State& state) { state.disabled_ports = ports; });
  }

  Store store_{parse_ip_address("10.0.0.1").value()};
};

// Later releases must go on reading this file.
TEST(StateFile, OfFormatOneIsRead) {
  const std::string text = read_whole_file(MRC_STATE_SAMPLE, 1 << 20);
  const State state = control::parse_state(text, "sample");
  EXPECT_EQ(state.disabled_ports, 0b10U);
  EXPECT_EQ(state.trim_dscps.value().last_hop, 41);
  EXPECT_EQ(state.formats.at(1).layout.widths, (std::vector<uint32_t>{16, 16}));
  EXPECT_EQ(state.ev_profiles.at(2).fields.at(1).min, 61000U);
  EXPECT_EQ(state.ev_profiles.at(2).evs.size(), 4U);
  EXPECT_EQ(state.ev_profiles.at(UINT64_MAX).evs.at(0), control::parse_ev("p0/0x0001f000"));
  EXPECT_FALSE(state.ev_profiles.at(UINT64_MAX).evs.at(1).is_populated());
  EXPECT_TRUE(state.ev_profiles.at(0).denied.contains(control::parse_ev("p0/5f00:2:400:800:401:c00::")));
  EXPECT_EQ(state.cc_profiles.at(3).config.value().gamma, 0.7F);
  EXPECT_FALSE(state.cc_profiles.at(4).nscc);
  EXPECT_EQ(state.drains.at(0).reason, "a \"new\" line card");
  EXPECT_EQ(state.drains.at(0).rules.at(0).hops, (std::vector<wire::Usid>{0x401, 0x801}));
  EXPECT_EQ(state.drains.at(1).rules.at(0).peers_length, 128);
  EXPECT_EQ(format_state(state), text);
}

TEST(StateFile, AnyCutOrChangedByteIsNoticed) {
  const std::string text = read_whole_file(MRC_STATE_SAMPLE, 1 << 20);
  for (size_t at = 0; at < text.size(); ++at) {
    std::string changed = text;
    changed[at] ^= 1;
    ASSERT_EQ(errno_of([&] { control::parse_state(changed, "sample"); }), EIO) << at;
    ASSERT_EQ(errno_of([&] { control::parse_state(text.substr(0, at), "sample"); }), EIO) << at;
  }
}

TEST(StateFile, WhatNoControllerCouldWriteIsRefusedDespiteItsChecksum) {
  const auto read_back = [](void (*change)(State&)) {
    State state;
    change(state);
    return errno_of([&] { control::parse_state(format_state(state), "sample"); });
  };
  EXPECT_EQ(read_back([](State& state) { state.formats[0].state = control::ProfileState::online; }), EIO);
  EXPECT_EQ(read_back([](State& state) { state.cc_profiles[0].state = control::ProfileState::offline; }),
            EIO);
  EXPECT_EQ(read_back([](State& state) { state.ev_profiles[0].state = control::ProfileState::offline; }),
            EIO);
  const auto add_too_many = [](State& state) {
    for (size_t id = 1; id <= control::kMaxProfiles + 1; ++id)
      state.cc_profiles[id].state = control::ProfileState::offline;
  };
  EXPECT_EQ(read_back(add_too_many), EIO);
}

// Covers R10.2.2-1.
TEST_F(Stored, StateOutlivesItsControllerAndACrashInMidWrite) {
  ASSERT_EQ(in_child([&] { disable(1); }), 0);
  const int crash = in_child([&] {
    const rlimit small{40, 40};
    prctl(PR_SET_DUMPABLE, 0);
    std::ignore = std::signal(SIGXFSZ, SIG_DFL);
    setrlimit(RLIMIT_FSIZE, &small);
    disable(2);
  });
  ASSERT_TRUE(WIFSIGNALED(crash));
  EXPECT_EQ(fs::file_size(store_.folder() / "state.new"), 40U);
  EXPECT_EQ(store_.read().disabled_ports, 1U);
  disable(4);
  EXPECT_EQ(store_.read().disabled_ports, 4U);
}

TEST_F(Stored, WritersLoseNoneOfEachOthersChanges) {
  std::vector<std::future<void>> writers;
  writers.reserve(8);
  for (unsigned port = 0; port < 8; ++port) {
    writers.push_back(std::async(std::launch::async, [this, port] {
      store_.change([&](State& state) { state.disabled_ports |= engine::port_bit(port); });
    }));
  }
  for (std::future<void>& writer : writers) writer.get();
  EXPECT_EQ(store_.read().disabled_ports, 0xffU);
}

TEST_F(Stored, AFileThatCannotBeReadIsNeverLost) {
  for (const std::string content : {"format = 2\nnews = true\n", "format = 1\ndisabled_po"}) {
    scratch_.write("state/10.0.0.1/state.toml", content);
    EXPECT_EQ(errno_of([&] { disable(1); }), EIO);
    EXPECT_EQ(store_.read_text(), content);
    EXPECT_EQ(read_whole_file(store_.reset().value(), 100), content);
    EXPECT_EQ(store_.read().disabled_ports, 0U);
  }
}

void become(uid_t user, uint32_t capabilities) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{{{.effective = capabilities, .permitted = capabilities}}};
  prctl(PR_SET_KEEPCAPS, 1);
  if (setuid(user) != 0 || syscall(SYS_capset, &header, sets.data()) != 0) _exit(ENOSYS);
}

// Covers R10.2-1.
TEST_F(Stored, OnlyTheOwnerOrCapNetAdminMayChangeIt) {
  constexpr uid_t kOwner = 54321;
  constexpr uint32_t kAnyFile = 1 << CAP_DAC_OVERRIDE;
  const auto as = [&](uid_t user, uint32_t capabilities, engine::PortMask ports) {
    return WEXITSTATUS(in_child([&] {
      become(user, capabilities);
      disable(ports);
    }));
  };
  if (in_child([] { become(kOwner, kAnyFile); }) != 0) GTEST_SKIP() << "only root can be other users";
  fs::permissions(scratch_ / ".", fs::perms::all);
  ASSERT_EQ(as(kOwner, 0, 1), 0);
  EXPECT_EQ(as(kOwner + 1, 0, 2), EPERM);
  EXPECT_EQ(as(kOwner + 1, kAnyFile, 2), EPERM);
  EXPECT_EQ(store_.read().disabled_ports, 1U);
  if (in_child([] { become(0, 1 << CAP_NET_ADMIN); }) != 0)
    return;  // a container may withhold it from root too
  EXPECT_EQ(as(0, kAnyFile | 1 << CAP_CHOWN | 1 << CAP_NET_ADMIN, 2), 0);
  EXPECT_EQ(as(kOwner, 0, 4), 0);
}

TEST_F(Stored, AWritersUmaskHidesItFromNobody) {
  const mode_t before = umask(077);
  disable(1);
  umask(before);
  for (const fs::path& file : {store_.file(), store_.folder() / "holds"})
    EXPECT_NE(fs::status(file).permissions() & fs::perms::others_read, fs::perms::none);
}

TEST_F(Stored, AnotherUsersProcessIsNotWaitedFor) {
  if (geteuid() != 0 || in_child([] { become(54321, 0); }) != 0)
    GTEST_SKIP() << "only root can be other users";
  const control::Listener roots(store_);
  for (const fs::path& folder :
       {scratch_ / ".", scratch_ / "state", store_.folder(), store_.process_folder()})
    fs::permissions(folder, fs::perms::all);
  EXPECT_EQ(in_child([&] {
              become(54321, 0);
              if (control::process_sockets(store_).size() != 1 || !announce_change(store_).silent.empty())
                _exit(1);
            }),
            0);
}

class InTheHome : public Controlled {
 protected:
  InTheHome() {
    setenv("XDG_STATE_HOME", (scratch_ / "home").c_str(), 1);
    unsetenv("MRC_STATE_DIR");
    store_ = Store(store_.device());
  }

  Store store_{IpAddress{}};
};

TEST_F(InTheHome, ProcessesThatComeAndGoAreAllFoundAndLeaveNothing) {
  const auto come_and_go = [store = store_] {
    for (int turn = 0; turn < 100; ++turn) {
      const control::Listener listener(store);
      EXPECT_GE(count_processes(store), 1U);
    }
  };
  std::future<void> other = std::async(std::launch::async, come_and_go);
  come_and_go();
  other.get();
  EXPECT_TRUE(fs::is_empty(scratch_ / "home"));
}

TEST_F(InTheHome, AStateFolderThatWeMakeIsPrivate) {
  store_.create();
  EXPECT_EQ(fs::status(scratch_ / "home").permissions(), fs::perms::owner_all);
}

TEST_F(InTheHome, TheFolderThatIsWatchedStays) {
  const control::EventStream events(store_, control::EventStream::Selection::all);
  { const control::Listener listener(store_); }
  EXPECT_TRUE(fs::exists(store_.process_folder()));
}

TEST_F(Stored, AHoldEndsWithItsProcessThoughAForkedChildLives) {
  store_.change([](State& state) { add_listed(state, 1, EvFormat::ecmp, {"p0/61001"}); });
  const auto take_offline = [&] {
    return errno_of([&] { store_.change([](State& state) { modify(state, 1, EvChange{kToOffline}, 2); }); });
  };
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const FileDescriptor reading(ends[0]);
  const FileDescriptor writing(ends[1]);
  const int status = in_child([&] {
    const control::ProfileHold hold = store_.hold(Store::Kind::ev, 1);
    if (take_offline() != EBUSY || errno_of([&] { store_.reset(); }) != EBUSY) return;
    if (fork() != 0) std::ignore = raise(SIGKILL);
    close(ends[1]);
    char byte = 0;
    _exit(static_cast<int>(read(ends[0], &byte, 1)));  // when the test ends
  });
  ASSERT_TRUE(WIFSIGNALED(status));
  EXPECT_TRUE(eventually([&] { return take_offline() == 0; }));
}

}  // namespace
}  // namespace mrc::test

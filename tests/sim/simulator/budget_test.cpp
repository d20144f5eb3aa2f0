#include "sim/simulator/budget.hpp"

#include "base/text/scratch.hpp"

namespace mrc::sim {
namespace {

TEST(Budget, IsTheLeastOfTheMachineAndItsControlGroups) {
  const mrc::test::Scratch root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(machine_budget(root / "").memory_bytes, 8000 * 1024);

  root.write("sys/fs/cgroup/outer/memory.max", "5000000\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "anon_thp 7\nanon 1000000\nfile 3000000\n");
  EXPECT_EQ(machine_budget(root / "").memory_bytes, 4e6);
  EXPECT_EQ(machine_budget(root / "").memory_source, "left in this control group");
}

TEST(Budget, KnowsTheOldControlGroups) {
  const mrc::test::Scratch root;
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/job\n4:memory:/job\n3:cpuset:/\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "3000000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(machine_budget(root / "").memory_bytes, 3e6);
  EXPECT_EQ(usable_cores(root / ""), 1);
}

TEST(Budget, GivesOnlyTheCoresThatAQuotaCovers) {
  const mrc::test::Scratch root;
  const unsigned all = usable_cores(root / "");
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/cpu.max", "max 100000\n");
  EXPECT_EQ(usable_cores(root / ""), all);
  root.write("sys/fs/cgroup/cpu.max", "150000 100000\n");
  EXPECT_EQ(usable_cores(root / ""), 1);
}

TEST(Budget, RefusesWithTheEstimateAndWhatToChange) {
  const Budget budget{4e9, "available"};
  check_budget({1e6, 4e9, 86'400}, budget);
  EXPECT_TRUE(mrc::test::refuses(
      [&] {
        check_budget({33.5e6, 5e9, 20}, budget);
      },
      "about 33.5 million data packets, 5 GB of memory and 20 s of CPU time, and 4 GB is "
      "available; use fewer NICs"));
  EXPECT_TRUE(mrc::test::refuses(
      [&] {
        check_budget({1e12, 1e6, 864'000}, budget);
      },
      "10 days of CPU time, and the limit is 24 h; use a shorter duration"));
}

}  // namespace
}  // namespace mrc::sim

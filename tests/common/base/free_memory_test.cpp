// What a process may use, from a made-up /proc and /sys.
#include "common/base/free_memory.hpp"

#include <gtest/gtest.h>

#include "common/base/file.hpp"

namespace ferry {
namespace {

class FreeMemory : public testing::Test {
 protected:
  FreeMemory() {
    put("proc/meminfo", "MemTotal:  8000 kB\nMemFree: 10 kB\nMemAvailable: 5000 kB\n");
  }

  void put(const std::string& name, const std::string& content) {
    std::filesystem::create_directories((root_ / name).parent_path());
    write_file(root_ / name, content);
  }

  TemporaryFolder root_;
};

TEST_F(FreeMemory, IsTheMachinesWithoutACgroup) {
  EXPECT_EQ(usable_memory(root_.path()), 8000 * 1024);
  EXPECT_EQ(free_memory(root_.path()), 5000 * 1024);
}

TEST_F(FreeMemory, IsWhatTheTightestAncestorLeavesInCgroupVersion2) {
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/memory.max", "max\n");
  put("sys/fs/cgroup/a/b/memory.high", "3000000\n");
  put("sys/fs/cgroup/a/b/memory.current", "1000000\n");
  put("sys/fs/cgroup/a/memory.max", "4000000\n");
  put("sys/fs/cgroup/a/memory.current", "3900000\n");
  put("sys/fs/cgroup/a/memory.stat", "anon 1\ninactive_file 200000\nactive_file 50000\n");
  put("sys/fs/cgroup/a/cpu.max", "50000 100000\n");
  EXPECT_EQ(usable_memory(root_.path()), 3000000);
  EXPECT_EQ(free_memory(root_.path()), 350000);
  EXPECT_EQ(usable_processors(root_.path()), 1);
  put("sys/fs/cgroup/a/memory.current", "5000000\n");
  EXPECT_EQ(free_memory(root_.path()), 0);
}

TEST_F(FreeMemory, IsWhatAContainerLeavesInCgroupVersion1) {
  put("proc/self/cgroup", "4:memory:/docker/unseen\n2:cpu,cpuacct:/\n0::/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "1500000\n");
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 100000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(usable_memory(root_.path()), 2000000);
  EXPECT_EQ(free_memory(root_.path()), 600000);
  EXPECT_EQ(usable_processors(root_.path()), usable_processors(root_ / "nothing"));
}

}  // namespace
}  // namespace ferry

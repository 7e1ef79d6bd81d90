// The load, from a made-up /proc and /sys.
#include "server/forecast/cpu_meter.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/file.hpp"

namespace ferry {
namespace {

class CpuMeterTest : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& content) {
    std::filesystem::create_directories((root_ / name).parent_path());
    write_file(root_ / name, content);
  }

  void put_thread(int id, char state, int cpu) {
    std::string fields;
    for (int field = 4; field < 39; ++field) fields += " 7";
    put(fmt::format("proc/1/task/{}/stat", 90'000'000 + id),
        fmt::format("{} (a) R b) {}{} {} 0\n", id, state, fields, cpu));
  }

  /// One second in which two processors are busy for these percentages, and `runnable` other
  /// threads want to run. `meanwhile` changes further files.
  CpuSample second(
      const std::set<int>& cpus, int first, int second, int runnable,
      const std::function<void()>& meanwhile = [] {}) {
    put("proc/stat", "cpu  0 0 0 0\ncpu0 5 0 0 5 0 0 0 0 0 0\ncpu1 5 0 0 5 0 0 0 0 0 0\nintr 1\n");
    CpuMeter meter(root_.path(), Time());
    // The second processor's time is stolen by the hypervisor.
    put("proc/stat", fmt::format("cpu0 {} 0 0 {} 0 0 0 0 0 0\ncpu1 5 0 0 5 {} 0 0 {} 0 0\n",
                                 5 + first, 105 - first, 100 - second, second));
    put("proc/loadavg", fmt::format("0.1 0.2 0.3 {}/200 77\n", runnable + 1));
    meanwhile();
    meter.glance();
    return meter.sample(cpus, Time() + std::chrono::seconds(1));
  }

  TemporaryFolder root_;
};

TEST_F(CpuMeterTest, CountsRunningAndWaitingThreadsForEachCore) {
  EXPECT_DOUBLE_EQ(second({0, 1}, 20, 60, 0).load, 0.4);
  EXPECT_DOUBLE_EQ(second({0, 1}, 100, 100, 7).load, 3.5);
  EXPECT_EQ(second({0, 1}, 0, 0, 0).cores, 2);
}

TEST_F(CpuMeterTest, AQueueForOtherCoresIsNotOurs) {
  EXPECT_NEAR(second({0}, 10, 100, 9).load, 0.1, 0.01);
  EXPECT_NEAR(second({1}, 10, 100, 9).load, 8.9, 0.01);
  // With both busy, only the threads themselves can tell.
  for (int id = 0; id < 20; ++id) put_thread(id, id < 10 ? 'R' : 'S', id == 0 || id >= 10 ? 0 : 1);
  EXPECT_NEAR(second({0}, 100, 100, 10).load, 1, 0.3);
  EXPECT_NEAR(second({1}, 100, 100, 10).load, 9, 0.3);
}

TEST_F(CpuMeterTest, AnAncestorsQuotaCountsInCgroupVersion2) {
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/a/cpu.max", "50000 100000\n");
  const CpuSample sample = second({0, 1}, 50, 0, 0, [&] {
    put("sys/fs/cgroup/a/cpu.stat", "usage_usec 500000\nnr_throttled 10\nthrottled_usec 500000\n");
  });
  EXPECT_DOUBLE_EQ(sample.cores, 0.5);
  EXPECT_DOUBLE_EQ(sample.load, 2);
  // The group is idle now, but others would slow a new thread sixfold.
  EXPECT_DOUBLE_EQ(second({0, 1}, 100, 100, 11).load + 1 / sample.cores, 6);
}

TEST_F(CpuMeterTest, AContainersQuotaCountsInCgroupVersion1) {
  put("proc/self/cgroup", "3:cpuset:/x\n2:cpu,cpuacct:/docker/unseen\n0::/\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  const CpuSample sample = second(
      {0, 1}, 60, 60, 1, [&] { put("sys/fs/cgroup/cpuacct/cpuacct.usage", "1200000000\n"); });
  EXPECT_DOUBLE_EQ(sample.cores, 1.5);
  EXPECT_DOUBLE_EQ(sample.load, 0.8);
}

TEST_F(CpuMeterTest, WithoutProcTheServerSeemsIdle) {
  CpuMeter meter(root_.path(), Time());
  meter.glance();
  EXPECT_EQ(meter.sample({0}, Time()).load, 0);
}

}  // namespace
}  // namespace ferry

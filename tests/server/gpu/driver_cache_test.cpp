// Nothing damaged is left in the drivers' cache for them to run.

#include "server/gpu/daemon/driver_cache.hpp"

#include <gtest/gtest.h>

#include "common/base/file.hpp"

namespace ferry::opencl {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class Drivers : public testing::Test {
 protected:
  Drivers() {
    cache_.remove_damaged();
    fs::create_directory(file("a b"));
    for (const char* name : {"a b/one", "two"}) write_file(file(name), "code");
    cache_.record(60);
  }

  fs::path file(const char* name) const { return folder_ / "cache/files" / name; }
  void age(const char* name) const {
    fs::last_write_time(file(name), fs::file_time_type::clock::now() - 1h);
  }

  TemporaryFolder folder_;
  DriverCache cache_{folder_ / "cache"};
};

TEST_F(Drivers, OnlyADamagedFileIsRemoved) {
  for (const char* damaged : {"cede", "cod", ""}) {
    write_file(file("two"), "code");
    cache_.record(60);
    write_file(file("two"), damaged);
    age("two");
    age("a b/one");
    cache_.record(60);
    DriverCache(cache_.folder()).remove_damaged();
    EXPECT_FALSE(exists(file("two"))) << damaged;
    EXPECT_TRUE(exists(file("a b/one")));
  }
}

TEST_F(Drivers, AFileThatABuildHasChangedIsKept) {
  write_file(file("two"), "more code");
  cache_.record(60);
  cache_.remove_damaged();
  EXPECT_TRUE(exists(file("two")));
}

TEST_F(Drivers, AFileWithoutAChecksumStaysOnlyWhileItsBuildMayBeRunning) {
  write_file(file("draft"), "co");
  cache_.remove_damaged();
  EXPECT_TRUE(exists(file("draft")));
  age("draft");
  cache_.remove_damaged();
  EXPECT_FALSE(exists(file("draft")));
}

TEST_F(Drivers, ADraftThatGrowsDuringAnotherBuildIsLeftAlone) {
  for (const char* name : {"tempfile_1.cl", "a b/one.tmp", "tmp/object"}) {
    write_file(file(name), "co");
    cache_.record(60);
    write_file(file(name), "code");
    cache_.remove_damaged();
    EXPECT_TRUE(exists(file(name))) << name;
  }
}

TEST_F(Drivers, DamagedChecksumsVouchForNothing) {
  fs::resize_file(cache_.folder() / "checksums", 100);
  cache_.remove_damaged();
  EXPECT_FALSE(exists(file("a b/one")) || exists(file("two")));
}

TEST_F(Drivers, TheOldestFilesMakeRoom) {
  write_file(file("large"), std::string((32 << 20) - 4, 'x'));
  cache_.record(60);
  age("two");
  cache_.remove_damaged();
  EXPECT_TRUE(exists(file("large")) && exists(file("a b/one")));
  EXPECT_FALSE(exists(file("two")));
}

}  // namespace
}  // namespace ferry::opencl

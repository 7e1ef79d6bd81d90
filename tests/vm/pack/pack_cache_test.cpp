// The device's cache: sharing, damage, privacy and its bound.
#include "vm/pack/pack_cache.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "common/base/sha256.hpp"
#include "tests/support/tools.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Cache : public testing::Test {
 protected:
  static PackRecord unit(std::string_view code) { return {PackRecord::Kind::unit, {1}, code}; }
  static std::vector<std::string> read(PackCache& cache) {
    std::vector<std::string> contents;
    cache.read_new([&](const PackRecord& record) { contents.emplace_back(record.content); });
    return contents;
  }

  const fs::path folder = test::scratch_path("home") / "cache";
  const PackCodec codec{PackHeader::of(sha256("module"), {})};
  PackCache writer{folder, codec};
  PackCache reader{folder, codec};
};

TEST_F(Cache, ReadingMakesNothing) {
  EXPECT_THAT(read(reader), IsEmpty());
  EXPECT_EQ(reader.read_note(), "");
  EXPECT_EQ(reader.problem(), "");
  EXPECT_FALSE(fs::exists(folder.parent_path()));
}

TEST_F(Cache, GivesEachRecordOnceAndPassesOverATornOne) {
  ASSERT_TRUE(writer.append(unit("one")));
  std::ofstream(writer.path(), std::ios::app) << codec.encode(unit("torn")).substr(0, 20);
  EXPECT_THAT(read(reader), ElementsAre("one"));
  ASSERT_TRUE(writer.append(unit("two")));
  EXPECT_THAT(read(reader), ElementsAre("two"));
  EXPECT_THAT(read(reader), IsEmpty());
}

TEST_F(Cache, StartsAfreshAfterADamagedHeader) {
  writer.append(unit("one"));
  std::fstream(writer.path()) << "damage";
  EXPECT_THAT(read(reader), IsEmpty());
  writer.append(unit("two"));
  EXPECT_THAT(read(reader), ElementsAre("two"));
}

TEST_F(Cache, OneProcessHasTheClaim) {
  EXPECT_TRUE(writer.claim());
  EXPECT_FALSE(reader.claim());
  writer.release();
  EXPECT_TRUE(reader.claim());
}

TEST_F(Cache, IsPrivate) {
  writer.append(unit("one"));
  writer.write_note("note");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms(0700));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    EXPECT_EQ(entry.status().permissions(), fs::perms(entry.is_directory() ? 0700 : 0600));
  }
  for (const fs::path& path : {folder, writer.path().parent_path(), writer.path()}) {
    fs::permissions(path, fs::perms::group_write, fs::perm_options::add);
    EXPECT_THAT(read(reader), IsEmpty());
    EXPECT_FALSE(reader.append(unit("two")));
    EXPECT_THAT(reader.problem(), HasSubstr("others can write to " + path.native() + ";"));
    fs::permissions(path, fs::perms::group_write, fs::perm_options::remove);
  }
  // Only root can give a file away.
  if (::chown(writer.path().c_str(), ::geteuid() + 1, -1) == 0) {
    EXPECT_THAT(read(reader), IsEmpty());
    EXPECT_THAT(reader.problem(), HasSubstr("belongs to another user"));
  }
}

TEST_F(Cache, IsTrimmedAndLeavesOtherFilesAlone) {
  writer.append(unit("one"));
  const fs::path old = writer.path().parent_path() / "old.pack";
  const fs::path users = folder / "mine.pack";
  for (const fs::path& path : {old, users}) {
    write_file(path, "");
    fs::resize_file(path, PackCache::max_bytes);
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  }
  writer.release();
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(users));
  EXPECT_THAT(read(reader), ElementsAre("one"));
}

}  // namespace
}  // namespace ferry

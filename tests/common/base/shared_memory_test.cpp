// What the holder of a shared object's file can and cannot do.
#include "common/base/shared_memory.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"

namespace ferry {
namespace {

TEST(Shared, OthersMayWriteButNotResize) {
  Shared<int> ours(Others::may_write);
  const Descriptor file = ours.take_file();
  const Shared<int> theirs(file);
  EXPECT_EQ(*theirs, 0);
  *theirs = 7;
  EXPECT_EQ(*ours, 7);
  EXPECT_EQ(::ftruncate(file.get(), 0), -1);
  EXPECT_EQ(::ftruncate(file.get(), 1 << 20), -1);
}

TEST(Shared, OthersWhoMayOnlyReadSeeChangesAndMakeNone) {
  Shared<int> ours(Others::may_read);
  const Descriptor file = ours.take_file();
  const Shared<const int> theirs(file);
  *ours = 7;
  EXPECT_EQ(*theirs, 7);
  EXPECT_THROW(Shared<int>{file}, Error);
  EXPECT_EQ(::mprotect(const_cast<int*>(&*theirs), sizeof(int), PROT_WRITE), -1);
  EXPECT_EQ(::write(file.get(), "x", 1), -1);
}

TEST(MemoryFile, IsReadFromItsStart) {
  char content[8] = {};
  EXPECT_EQ(::read(memory_file("test", "abc").get(), content, sizeof content), 3);
  EXPECT_STREQ(content, "abc");
}

}  // namespace
}  // namespace ferry

// Replacing a file harms nothing else that its name may stand for.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "common/base/error.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

TEST(ReplaceFile, WritesThroughALink) {
  const auto target = scratch_file("target", "old");
  const auto link = scratch_path("link");
  create_symlink(target, link);
  replace_file(link, "new");
  EXPECT_TRUE(is_symlink(link));
  EXPECT_EQ(read_text(target), "new");
}

TEST(ReplaceFile, LeavesWhatIsNotAFile) {
  const auto pipe = scratch_path("pipe");
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT([&] { replace_file(pipe, "new"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not a regular file")));
  EXPECT_TRUE(is_fifo(pipe));
}

}  // namespace
}  // namespace ferry::test

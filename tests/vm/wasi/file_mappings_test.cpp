// Whether a server's copy of a mapped file can be trusted.
#include "vm/wasi/file_mappings.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

/// Another party stores to the file through a mapping, before and after a server has had its copy.
void expect_store_noticed(Descriptor opened) {
  const auto size = static_cast<size_t>(::getpagesize());
  const auto file = std::make_shared<wasi::OpenFile>(std::move(opened));
  const int fd = file->descriptor.get();
  ASSERT_EQ(::ftruncate(fd, 1), 0);
  const auto page = [&](int flags, int from) {
    return static_cast<uint8_t*>(::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, from, 0));
  };
  uint8_t* theirs = page(MAP_SHARED, fd);
  uint8_t* guests = page(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  *theirs = 1;
  wasi::FileMappings mappings;
  mappings.map({guests, size}, file, 0, wasi::Sharing::reading);
  mappings.memory_is_private();
  *theirs = 2;
  EXPECT_EQ(*guests, 2);
  EXPECT_FALSE(mappings.memory_is_private());
  ::munmap(theirs, size);
  ::munmap(guests, size);
}

TEST(FileMappings, AnothersStoreToAFileIsNoticed) {
  expect_store_noticed(Descriptor(::open(scratch_file("mapped", "").c_str(), O_RDWR | O_CLOEXEC)));
}

TEST(FileMappings, AnothersStoreToSharedMemoryIsNoticed) {
  expect_store_noticed(Descriptor(::memfd_create("mapped", MFD_CLOEXEC)));
}

}  // namespace
}  // namespace ferry::test

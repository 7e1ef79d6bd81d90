// A buffer that is handed on shows nothing of the program before.

#include "server/gpu/daemon/accelerator_memory.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"

namespace ferry::opencl {
namespace {

TEST(AcceleratorMemory, OnlyPagesThatThisProgramUploadedCanBeReached) {
  const Accelerator accelerator(find_accelerators().at(0));
  AcceleratorMemory memory(accelerator);
  memory.resize(4);
  const PageSet all({0, 4});
  const PageSet own({1, 2});
  std::vector<uint8_t> secret(all.bytes(), 0x5e);
  memory.upload(all, secret.data());
  memory.download(all, secret.data());

  memory.forget();
  std::vector<uint8_t> next(all.bytes());
  memory.upload(own, next.data());
  memory.allow(own, own);
  memory.download(own, next.data());
  EXPECT_THROW(memory.allow(all, own), Error);
  EXPECT_THROW(memory.allow(own, all), Error);
  EXPECT_THROW(memory.save(all), Error);
  EXPECT_THROW(memory.download(all, next.data()), Error);
  EXPECT_THAT(next, testing::Each(0));
}

}  // namespace
}  // namespace ferry::opencl

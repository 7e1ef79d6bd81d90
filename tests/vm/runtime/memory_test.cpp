// Growth, limits and the write barrier.
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "tests/vm/interpreter/guest.hpp"

namespace ferry {
namespace {

using Blocks = std::vector<uint32_t>;

constexpr auto writer = R"((memory 1 4) (data (i32.const 8192) "\07") (data $passive "abcd")
  (func $store (param i32) (i64.store (local.get 0) (i64.const -1)))
  (func $store_vector (param i32) (v128.store (local.get 0) (v128.const i64x2 -1 -1)))
  (func $store_byte (param i32) (i32.store8 (local.get 0) (i32.const 1)))
  (func $count (param i32) (result i32) (local $turns i32)
    (local.set $turns (i32.add (local.get $turns) (i32.const 1)))
    (i32.store (local.get 0) (i32.add (i32.load (local.get 0)) (i32.const 1)))
    (i32.add (local.get $turns) (i32.load (local.get 0))))
  (func $fill (param i32 i32) (memory.fill (local.get 0) (i32.const 1) (local.get 1)))
  (func $copy (param i32 i32) (memory.copy (local.get 0) (local.get 1) (i32.const 8)))
  (func $init (param i32) (memory.init $passive (local.get 0) (i32.const 0) (i32.const 4)))
  (func $grow (param i32) (result i32) (memory.grow (local.get 0)))
  (func $load (param i32) (result i32) (i32.load (local.get 0))))";

class Barrier : public testing::Test, WriteObserver {
 protected:
  Barrier() { memory.set_observer(this); }

  void before_write(uint32_t block) override {
    reported_.push_back(block);
    first_byte = memory.data()[size_t{block} * Memory::block_size];
  }

  template <typename... Numbers>
  Blocks blocks_of(std::string_view function, Numbers... arguments) {
    EXPECT_EQ(guest.run(function, arguments...), Trap::none);
    return reported();
  }
  Blocks reported() { return std::exchange(reported_, {}); }

  test::Guest guest{writer, {}, {.watch_writes = true}};
  Memory& memory = guest.instance.memory();
  uint8_t first_byte = 0;

 private:
  Blocks reported_;
};

TEST_F(Barrier, ReportsABlockOnceAndBeforeItChanges) {
  EXPECT_EQ(blocks_of("store", 8192), Blocks{2});
  EXPECT_EQ(first_byte, 7);
  EXPECT_EQ(blocks_of("store", 8200), Blocks{});
  memory.watch(2);
  EXPECT_EQ(blocks_of("store_byte", 8200), Blocks{2});
  EXPECT_EQ(first_byte, 0xff);
}

TEST_F(Barrier, ReportsExactlyTheBlocksThatAStoreTouches) {
  // Every alignment around an edge, with each side watched or not.
  for (const auto& [store, size] :
       {std::pair("store_byte", 1), {"store", 8}, {"store_vector", 16}}) {
    for (int address = 4096 - 17; address <= 4096 + 257; ++address) {
      for (const std::set<uint32_t>& watched : {std::set<uint32_t>{}, {0}, {1}, {0, 1}}) {
        blocks_of("fill", 0, 8192);
        Blocks expected;
        for (const uint32_t block : watched) {
          memory.watch(block);
          if (block == 0 ? address < 4096 : address + size > 4096) expected.push_back(block);
        }
        EXPECT_EQ(blocks_of(store, address), expected) << store << " at " << address;
      }
    }
  }
}

TEST_F(Barrier, DoesNotRepeatTheStepsBeforeAWatchedStore) { EXPECT_EQ(guest.call("count", 64), 2); }

TEST_F(Barrier, SeesBulkInstructionsAndTheHostButNotReads) {
  EXPECT_EQ(blocks_of("load", 0), Blocks{});
  EXPECT_EQ(blocks_of("fill", 4095, 4098), (Blocks{0, 1, 2}));
  EXPECT_EQ(blocks_of("fill", 5 * 4096, 0), Blocks{});
  EXPECT_EQ(blocks_of("copy", 6 * 4096, 7 * 4096), Blocks{6});
  EXPECT_EQ(blocks_of("init", 9 * 4096 - 2), (Blocks{8, 9}));
  memory.writable(11 * 4096, 1);
  EXPECT_EQ(reported(), Blocks{11});
}

TEST_F(Barrier, AStoreThatEndsOutOfBoundsWritesAndReportsNothing) {
  EXPECT_EQ(guest.run("store", 65536 - 4), Trap::memory_out_of_bounds);
  EXPECT_EQ(reported(), Blocks{});
  EXPECT_EQ(guest.call("load", 65536 - 4), 0);
}

TEST_F(Barrier, WatchesNewPagesAndShrinkingClearsThem) {
  EXPECT_EQ(guest.call("grow", 1), 1);
  EXPECT_EQ(blocks_of("store", 65536), Blocks{16});
  memory.shrink(1);
  EXPECT_EQ(guest.run("store", 65536), Trap::memory_out_of_bounds);
  EXPECT_EQ(guest.call("grow", 1), 1);
  EXPECT_EQ(guest.call("load", 65536), 0);
  EXPECT_EQ(blocks_of("store", 65536), Blocks{16});
}

TEST(Memory, ShrinkingClearsPagesThatTheHostHasLocked) {
  Memory memory({1, 2});
  ASSERT_EQ(memory.grow(1), 1U);
  uint8_t* const byte = memory.writable(page_size, 1);
  *byte = 7;
  // A sanitizer's mlock locks nothing.
  if (::syscall(SYS_mlock, byte, 1) != 0) GTEST_SKIP() << "this user cannot lock memory";
  memory.shrink(1);
  ASSERT_EQ(memory.grow(1), 1U);
  EXPECT_EQ(*byte, 0);
}

TEST(Memory, TellsItsOwnLimitFromTheModules) {
  test::Guest guest(writer, {}, {.max_memory_pages = 2});
  EXPECT_EQ(guest.call("grow", 4), -1);
  EXPECT_FALSE(guest.instance.memory().reached_limit());
  EXPECT_EQ(guest.call("grow", 2), -1);
  EXPECT_TRUE(guest.instance.memory().reached_limit());
  EXPECT_EQ(guest.call("grow", 1), 1);
  EXPECT_THROW(test::Guest("(memory 3)", {}, {.max_memory_pages = 2}), Error);
}

TEST(Memory, PagesThatAHostCallGrewAreUsableAtOnce) {
  const auto grow = test::host_action([](Thread& thread) {
    thread.memory().grow(1);
    return Trap::none;
  });
  test::Guest guest(R"((import "host" "grow" (func $grow)) (memory 1)
    (func $f (result i32)
      call $grow (i32.store (i32.const 70000) (i32.const 5)) (i32.load (i32.const 70000))))",
                    {{"grow", grow}});
  EXPECT_EQ(guest.call("f"), 5);
}

}  // namespace
}  // namespace ferry

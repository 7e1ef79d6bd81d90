// Page protection reports the first writes of native code, as gates do for the interpreter.
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "tests/vm/tier/tiered_guest.hpp"

namespace ferry::test {
namespace {

/// Keeps each block as it was before its first write.
struct UndoLog : WriteObserver {
  explicit UndoLog(Memory& watched) : memory(watched) { memory.set_observer(this); }
  ~UndoLog() override { memory.set_observer(nullptr); }

  void before_write(uint32_t block) override {
    EXPECT_TRUE(blocks.emplace(block, text_of(block)).second) << "reported twice: " << block;
  }
  std::string_view text_of(uint32_t block) const {
    return as_text(memory.bytes().subspan(size_t{block} * Memory::block_size, Memory::block_size));
  }
  /// The memory as it was at the last `rewatch`.
  std::string undone() const {
    std::string all(as_text(memory.bytes()));
    for (const auto& [block, old] : blocks)
      all.replace(size_t{block} * old.size(), old.size(), old);
    return all;
  }
  void rewatch() {
    std::vector<uint32_t> list;
    for (const auto& [block, old] : std::exchange(blocks, {})) list.push_back(block);
    memory.watch(list);
  }

  Memory& memory;
  std::map<uint32_t, std::string> blocks;
};

const std::string writing_module = R"((memory 8)
  (func $store (param i32 i32) (i64.store (local.get 0) (i64.extend_i32_s (local.get 1))))
  (func $slow_store (param i32 i32) (i64.store (local.get 0) (i64.extend_i32_s (local.get 1))))
  (func $fill (param i32 i32) (memory.fill (local.get 0) (local.get 1) (i32.const 30000)))
  (func $grow (result i32) (memory.grow (i32.const 1)))
  (func $scatter (param $at i32) (param $step i32)
    (loop (i32.store8 (local.get $at) (i32.const 1))
      (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (local.get $step)))
                         (i32.shl (memory.size) (i32.const 16)))))))";

TEST(Tracking, SeesEveryFirstWriteOfEitherTier) {
  TieredGuest guest(writing_module, {}, {.watch_writes = true});
  Memory& memory = guest.instance.memory();
  UndoLog log(memory);
  std::mt19937 random(1);
  for (int epoch = 0; epoch < 40; ++epoch) {
    if (epoch == 2) guest.compile({"store", "fill", "grow"});
    if (epoch % 7 == 6) guest.call("grow");
    const std::string before(as_text(memory.bytes()));
    for (int write = 0; write < 12; ++write) {
      const char* const writers[] = {"slow_store", "store", "fill"};
      // Many stores straddle two blocks.
      const auto at =
          static_cast<uint32_t>((1 + random() % (memory.blocks() - 9)) * 4096 - random() % 12);
      EXPECT_EQ(
          guest.run(writers[epoch < 2 ? 0 : random() % 3], at, static_cast<uint32_t>(random())),
          Trap::none);
    }
    EXPECT_TRUE(log.undone() == before) << "epoch " << epoch;
    log.rewatch();
  }
  EXPECT_FALSE(guest.interpreted("store"));
}

TEST(Tracking, TakesFewMappingsHoweverScatteredTheWrites) {
  TieredGuest guest(writing_module, {}, {.watch_writes = true});
  guest.compile_all();
  Memory& memory = guest.instance.memory();
  struct Counter : WriteObserver {
    void before_write(uint32_t block) override { even_blocks += block % 2 == 0; }
    uint32_t even_blocks = 0;
  } counter;
  memory.set_observer(&counter);
  ASSERT_TRUE(memory.grow(2000));
  EXPECT_EQ(guest.run("scatter", 0, 2 * Memory::block_size), Trap::none);
  EXPECT_EQ(counter.even_blocks, memory.blocks() / 2);
  std::ifstream maps("/proc/self/maps");
  EXPECT_LT(std::count(std::istreambuf_iterator<char>(maps), {}, '\n'), 20'000);
  memory.set_observer(nullptr);
}

/// Asks the kernel, which refuses a system call where it would fault an instruction.
bool is_writable(const Memory& memory, uint32_t block) {
  const Descriptor zeroes(::open("/dev/zero", O_RDONLY));
  return ::read(zeroes.get(), memory.data() + size_t{block} * Memory::block_size, 1) == 1;
}

TEST(Tracking, WithLargePagesTheirBlocksOpenAndCloseTogether) {
  Memory memory({4, 8}, 8, true, 0, {MemoryGuard::Kind::margin, 16384});
  UndoLog log(memory);
  memory.protect();
  ASSERT_NE(memory.writable(5 * Memory::block_size, 1), nullptr);
  for (uint32_t block = 0; block < 12; ++block) {
    EXPECT_EQ(log.blocks.contains(block), block / 4 == 1);
    EXPECT_EQ(is_writable(memory, block), block / 4 == 1);
  }
  memory.watch(6);
  for (uint32_t block = 4; block < 8; ++block) {
    EXPECT_TRUE(memory.watched(block));
    EXPECT_FALSE(is_writable(memory, block));
  }
}

TEST(Tracking, ANullGuardOfPartOfAPageKeepsNativeCodeAway) {
  Memory memory({4, 8}, 8, false, 4096, {MemoryGuard::Kind::margin, 16384});
  EXPECT_THAT([&] { memory.protect(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("null guard")));
}

TEST(Tracking, AServersBytesAreWrittenUnseenAndLeaveTheirBlocksWatched) {
  Memory memory({4, 8}, 8, true, 0, {MemoryGuard::Kind::margin});
  UndoLog log(memory);
  memory.protect();
  {
    Memory::Unwatched unwatched(memory);
    for (const uint32_t block : {3, 4, 5, 40, 2, 63}) {
      unwatched.allow(block, block + 1);
      EXPECT_TRUE(is_writable(memory, block));
    }
  }
  for (uint32_t block = 0; block <= memory.blocks(); ++block)
    EXPECT_FALSE(is_writable(memory, block));
  EXPECT_TRUE(log.blocks.empty());
}

}  // namespace
}  // namespace ferry::test

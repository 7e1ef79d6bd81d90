// What functions compile to, and the cases that have gone wrong in other interpreters.
#include <gmock/gmock.h>

#include "tests/vm/interpreter/guest.hpp"
#include "vm/interpreter/catalog.hpp"
#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {
namespace {

using test::Guest;

std::string listing(const std::string& function) {
  Guest guest("(memory 1) (func $f " + function + ")");
  return disassemble(plan(guest.instance, 0));
}

std::string repeat(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += fmt::format(fmt::runtime(text), i);
  return result;
}

TEST(Disassembly, ResultsGoStraightIntoLocalsAndConstantsAreImmediate) {
  EXPECT_EQ(listing("(param i32 i32) (local.set 1 (i32.mul (local.get 0) (i32.const 7)))"),
            "0: i32.mul s0 7 -> s1\n"
            "1: return\n");
}

TEST(Disassembly, TemporariesStayInTheAccumulator) {
  EXPECT_EQ(listing(R"((param f64 f64) (result f64)
                       (f64.div (local.get 1) (f64.sqrt (f64.neg (local.get 0)))))"),
            "0: f64.neg s0 -> acc\n"
            "1: f64.sqrt acc -> acc\n"
            "2: f64.div s1 acc -> s0\n"
            "3: return\n");
}

TEST(Disassembly, ACountedLoopIsOneDispatch) {
  EXPECT_EQ(listing(R"((param i32) (loop (br_if 0 (i32.ne
                       (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 100)))))"),
            "0: i32.add s0 1 -> s0; i32.ne acc 100 -> @0\n"
            "2: return\n");
}

TEST(Disassembly, ATryTableAddsNoStep) {
  EXPECT_EQ(listing("(param i32) (block (try_table (catch_all 0) (call 0 (local.get 0))))"),
            listing("(param i32) (call 0 (local.get 0))"));
}

TEST(Disassembly, AnIfTestsTheOpposite) {
  EXPECT_EQ(
      listing("(param i32 i32) (if (i32.lt_s (local.get 0) (local.get 1)) (then unreachable))"),
      "0: i32.ge_s s0 s1 -> @2\n"
      "1: unreachable\n"
      "2: return\n");
}

TEST(Disassembly, AnAdditionFoldsIntoTheAddressAndALoadIntoItsUser) {
  EXPECT_EQ(listing(R"((param i32 f32) (result f32)
                       (f32.div (local.get 1)
                                (f32.load offset=16 (i32.sub (local.get 0) (i32.const 8)))))"),
            "0: f32.div s1 [s0-8..19] -> s0\n"
            "1: return\n");
}

TEST(Disassembly, OnlyLocalsThatMayBeReadUnwrittenAreZeroed) {
  EXPECT_EQ(listing(R"((param i32) (result i32) (local i32 i32 i32)
                       (local.set 1 (i32.const 5))
                       (if (local.get 0) (then (local.set 2 (i32.const 6))))
                       (i32.xor (local.get 1) (local.get 2)))"),
            "0: copy 0 -> s2; copy 5 -> s1\n"
            "2: i32.eqz s0 -> @4; copy 6 -> s2\n"
            "4: i32.xor s1 s2 -> s0\n"
            "5: return\n");
}

TEST(Disassembly, ALocalOnTheStackIsSavedBeforeItsNewValueIsComputed) {
  EXPECT_EQ(listing(R"((param i32 i32) (result i32) local.get 0
                       (local.tee 0 (i32.rem_u (local.get 0) (local.get 1))) i32.div_s)"),
            "0: copy s0 -> s2\n"
            "1: i32.rem_u s0 s1 -> s0\n"
            "2: i32.div_s s2 acc -> s0\n"
            "3: return\n");
}

TEST(Catalog, EveryStepOfARowAlsoRunsAlone) {
  for (const Row& row : fused_catalog.keys) {
    for (const Shape shape : row) {
      EXPECT_NE(find_handler(shape), nullptr) << mnemonic(shape.opcode());
    }
  }
}

TEST(Compiler, KeepsALocalOnTheStackThatABlockOverwrites) {
  Guest guest(R"((func $f (param i32 i32) (result i32)
    local.get 0
    (block (br_if 0 (local.get 1)) (local.set 0 (i32.const 100)))
    local.get 0
    i32.sub))");
  EXPECT_EQ(guest.call("f", 7, 0), -93);
  EXPECT_EQ(guest.call("f", 7, 1), 0);
}

TEST(Compiler, TwoTeesInARowSetBothLocals) {
  Guest guest(R"((func $f (param i32) (result i32) (local i32 i32)
    (i32.mul (local.get 0) (i32.const 3)) local.tee 1 local.tee 2
    (local.set 1 (i32.add (local.get 1) (i32.const 1)))
    local.get 1 i32.mul local.get 2 i32.add))");
  EXPECT_EQ(guest.call("f", 2), 6 * 7 + 6);
}

TEST(Compiler, DoesNotFuseAComparisonAcrossABranchTarget) {
  Guest guest(R"((func $f (param i32) (result i32)
    (block (result i32) (br_if 0 (i32.const 1) (local.get 0)) drop
                        (i32.eq (local.get 0) (i32.const 9)))
    (if (result i32) (then (i32.const 10)) (else (i32.const 20)))))");
  EXPECT_EQ(guest.call("f", 0), 20);
  EXPECT_EQ(guest.call("f", 1), 10);
}

TEST(Compiler, LoopParametersMoveOnEveryTurn) {
  Guest guest(R"((func $f (param $n i32) (result i32) (local $a i32) (local $b i32)
    i32.const 0 i32.const 1
    (loop (param i32 i32) (result i32 i32)
      local.set $b local.set $a
      local.get $b (i32.add (local.get $a) (local.get $b))
      (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    drop))");
  EXPECT_EQ(guest.call("f", 10), 55);
}

TEST(Compiler, AnAddendWrapsButAnOffsetDoesNot) {
  Guest guest(R"((memory 1) (data (i32.const 4) "\2a")
    (func $added (param i32) (result i32) (i32.load8_u (i32.add (local.get 0) (i32.const 5))))
    (func $offset (param i32) (result i32) (i32.load8_u offset=5 (local.get 0))))");
  EXPECT_EQ(guest.call("added", -1), 42);
  EXPECT_EQ(guest.run("offset", -1), Trap::memory_out_of_bounds);
}

TEST(Compiler, VectorArithmeticReadsConstantsAndMemory) {
  Guest guest(R"((memory 1) (func $f (param i32) (result i32)
    (v128.store (local.get 0) (v128.const f32x4 1 2 3 4))
    (f32x4.sub (f32x4.mul (v128.const f32x4 5 6 7 8) (f32x4.splat (f32.const 10)))
               (v128.load offset=4 (local.get 0)))
    f32x4.extract_lane 2 i32.trunc_f32_s))");
  EXPECT_THAT(disassemble(plan(guest.instance, 0)), testing::HasSubstr("f32x4.sub s1 [s0..19]"));
  EXPECT_EQ(guest.call("f", 3), 7 * 10 - 4);
  EXPECT_EQ(guest.run("f", page_size - 19), Trap::memory_out_of_bounds);
}

TEST(Compiler, HandlesThousandsOfLocals) {
  Guest guest("(func $f (result i32) (local " + repeat("i32 ", 20'000) + ")" +
              repeat("(local.set {0} (i32.add (local.get {0}) (i32.const {0})))", 20'000) +
              "i32.const 0 " + repeat("local.get {} i32.add ", 20'000) + ")");
  // The second call finds the first one's values in the frame.
  for (int i = 0; i < 2; ++i) EXPECT_EQ(guest.call("f"), 19'999 * 10'000);
}

TEST(Compiler, HandlesThousandsOfCases) {
  Guest guest("(func $f (param i32) (result i32) " + repeat("block ", 3000) +
              "local.get 0 br_table " + repeat("{} ", 3000) +
              repeat("end i32.const {} return ", 3000) + ")");
  for (const int index : {0, 1, 1500, 2999}) EXPECT_EQ(guest.call("f", index), index);
  EXPECT_EQ(guest.call("f", -1), 2999);
}

TEST(Compiler, HandlesADeepStackOfOneLocal) {
  Guest guest("(func $f (param i32) (result i32) " + repeat("local.get 0 ", 5000) +
              "(local.set 0 (i32.const 0)) " + repeat("i32.add ", 4999) + ")");
  EXPECT_EQ(guest.call("f", 3), 15'000);
}

}  // namespace
}  // namespace ferry::interpreter

// What the OpenCL dialect writes, and what it refuses.

#include "translator/opencl/kernel_source.hpp"

#include <gmock/gmock.h>

#include "tests/server/gpu/loop_text.hpp"

namespace ferry::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

KernelSource translate(std::string_view iteration, std::string_view rest = "") {
  const auto module = loop_module(iteration, rest);
  return translate_to_opencl(*module, {.body = exported(*module, "body"), .context_size = 12});
}

/// Clears b words from a. `more` goes before the store.
std::string clearing(std::string_view more = "") {
  return fmt::format(R"((local.set $j (i32.const 0))
    (block $done (loop $inner {}
      (i32.store (i32.add (local.get $a) (i32.shl (local.get $j) (i32.const 2))) (i32.const 0))
      (br_if $inner (i32.ne (local.tee $j (i32.add (local.get $j) (i32.const 1))) (local.get $b))))))",
                     more);
}

TEST(KernelSource, ACountedLoopChecksItsRangeOnceAndTheContextIsAnArgument) {
  EXPECT_THAT(
      translate(clearing()).text,
      AllOf(HasSubstr("CHECK_STREAM("), HasSubstr("STORE_CHECKED(0"), HasSubstr("CONTEXT(u32, 4)"),
            Not(HasSubstr("STORE(0")), Not(HasSubstr("LOAD(0"))));
}

TEST(KernelSource, TheLoopOverTheRangeIsGone) {
  EXPECT_THAT(translate("(i32.store (local.get $a) (local.get $i))").text,
              AllOf(HasSubstr("STORE(0"), Not(HasSubstr("CHECK_STREAM("))));
}

TEST(KernelSource, ASmallTableIsRequiredInsteadOfChecked) {
  const auto look_up = [](uint32_t table, uint32_t mask) {
    return translate(
        fmt::format("(drop (f64.load offset={} (i32.and (i32.shl (local.get $i) (i32.const 3)) "
                    "(i32.const {}))))",
                    table, mask));
  };
  const KernelSource source = look_up(81912, 8);
  EXPECT_EQ(source.tables, PageSet({19, 21}));
  EXPECT_THAT(source.text, Not(HasSubstr("LOAD(0")));
  for (const auto& [table, mask] : {std::pair(81912, 1 << 20), {81914, 8}, {(4 << 20) - 8, 8}}) {
    EXPECT_THAT(look_up(table, mask).text, HasSubstr("LOAD(0")) << table;
  }
}

TEST(KernelSource, ALoopThatMayEndEarlyChecksEachAccess) {
  EXPECT_THAT(translate(clearing("(br_if $done (i32.load (local.get $c)))")).text,
              AllOf(HasSubstr("STORE(0"), Not(HasSubstr("CHECK_STREAM("))));
}

TEST(KernelSource, AHelperHasAVariantForEachKindOfMemory) {
  const KernelSource source = translate(
      R"((call $clear (i32.sub (global.get $__stack_pointer) (i32.const 48)))
         (call $clear (local.get $a)))",
      "(func $clear (param i32) (i32.store (local.get 0) (i32.const 0)))");
  EXPECT_THAT(source.text, AllOf(HasSubstr("STORE(0"), HasSubstr("STORE(1")));
  EXPECT_EQ(source.stack_size, 48);
  EXPECT_EQ(source.call_depth, 2);
}

TEST(KernelSource, NamesWhatOnlyACpuCanDo) {
  const std::array<std::string_view, 3> cases[] = {
      {"(call $log)", R"((import "env" "log" (func $log)))", "it calls the host's log"},
      {"(call $self)", "(func $self (call $self))", "it is recursive, by way of self"},
      {"(call_indirect (local.get $i))", "(table 1 funcref)",
       "it calls through a function pointer"},
      {"(drop (memory.grow (local.get $i)))", "", "it uses memory.grow"},
      {"(drop (i32.atomic.load (local.get $a)))", "", "it uses i32.atomic.load"},
      {"(call $tries)", "(tag $tag) (func $tries (try_table (catch_all 0) (throw $tag)))",
       "it throws an exception, by way of tries"},
      {"(call $lock (local.get $a))", R"((import "ferry.omp.v1" "lock" (func $lock (param i32))))",
       "it takes a lock"}};
  for (const auto& [iteration, rest, reason] : cases) {
    const KernelSource source = translate(iteration, rest);
    EXPECT_THAT(source.obstacles, Contains(reason));
    EXPECT_TRUE(source.omits_code);
    EXPECT_THAT(source.text, Not(HasSubstr(reason)));
  }
}

TEST(KernelSource, AFailedAssertionsMessageIsNoObstacle) {
  const KernelSource source = translate("(call $check (local.get $i))", R"(
    (import "env" "log" (func $log))
    (func $check (param i32) (if (local.get 0) (then (call $log) unreachable))))");
  EXPECT_EQ(source.obstacles, translate("").obstacles);
  EXPECT_FALSE(source.omits_code);
}

TEST(KernelSource, AHandlerOfACallIsNoObstacle) {
  const KernelSource source = translate(
      "(block (block (try_table (catch_all 0) (call $check (local.get $i))) (br 1)) (call $log))",
      R"((import "env" "log" (func $log)) (tag $tag)
         (func $check (param i32) (local exnref) (if (local.get 0) (then (throw $tag)))))");
  EXPECT_EQ(source.obstacles, translate("").obstacles);
  EXPECT_FALSE(source.omits_code);
}

TEST(KernelSource, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(
      [] { translate("(i32.store (i32.sub (global.get 0) (i32.const 40000)) (local.get $i))"); },
      ThrowsMessage<Error>(HasSubstr("local variables take 40000 bytes")));
  EXPECT_THAT([] { translate("(v128.store (local.get $a) (v128.load (local.get $b)))"); },
              ThrowsMessage<Error>(HasSubstr("SIMD")));
  EXPECT_THAT([] { translate("(block (try_table (catch_all 0) (throw $tag)))", "(tag $tag)"); },
              ThrowsMessage<Error>(HasSubstr("it handles exceptions")));
  EXPECT_THAT([] { translate_to_opencl(*loop_module(""), {.body = 7}); },
              ThrowsMessage<Error>(HasSubstr("not part of a parallel loop")));

  std::string doubling = "(func $f0)";
  for (int i = 1; i <= 25; ++i) {
    doubling += fmt::format("(func $f{0} (call $f{1}) (call $f{1}))", i, i - 1);
  }
  EXPECT_THAT(translate("(call $f25)", doubling).obstacles, Contains(HasSubstr("is too large")));
}

}  // namespace
}  // namespace ferry::test

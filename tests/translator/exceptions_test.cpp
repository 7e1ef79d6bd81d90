// Which calls may throw, what the server compiles for them, and how an exception ends a call.
#include <gmock/gmock.h>

#include <set>

#include "tests/support/tools.hpp"
#include "tests/translator/native_instance.hpp"
#include "translator/call_plan.hpp"

namespace ferry::test {
namespace {

/// As C++ would have it: `fill` has a destructor, and may fail to grow. `parse` is tried by
/// `skips`.
constexpr std::string_view failing_program = R"((module
  (import "wasi_snapshot_preview1" "sched_yield" (func $yield))
  (import "env" "callback" (func $callback))
  (tag $error (param i32))
  (memory 1) (table funcref (elem $length_error $quiet))
  (func $length_error (call $message) (throw $error (i32.const 1)))
  (func $message (loop))
  (func $destroy)
  (func $terminate (call $yield) (unreachable))
  (func $fill (export "fill") (param $n i32) (local $at i32)
    (block (result exnref)
      (try_table (catch_all_ref 0)
        (if (i32.gt_u (local.get $n) (i32.const 1000)) (then (call $length_error) (unreachable)))
        (loop (i32.store (local.get $at) (local.get $at))
          (local.set $at (i32.add (local.get $at) (i32.const 4)))
          (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
      (return))
    (call $destroy) (throw_ref))
  (func $promises (block (try_table (catch_all 0) (call $fill (i32.const 5))) (return))
    (call $terminate) (unreachable))
  (func $quiet (param i64) (call $yield))
  (func $points (call_indirect (i32.const 0)))
  (func $points_quietly (call_indirect (param i64) (i64.const 0) (i32.const 1)))
  (func $calls_back (call $callback))
  (func $syntax_error (param i32) (throw $error (local.get 0)))
  (func $parse (export "parse") (param i32) (result i32)
    (if (local.get 0) (then (call $syntax_error (local.get 0)) (unreachable)))
    (i32.const -1))
  (func $skips (export "skips") (param i32) (result i32)
    (try_table (catch 0 0) (return (call $parse (local.get 0)))) (unreachable))))";

std::set<std::string> functions_where(const Module& module, const auto& holds) {
  std::set<std::string> names;
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    if (holds(index)) names.insert(module.function_name(index));
  }
  return names;
}

uint32_t export_named(const Module& module, std::string_view name) {
  return module.find_export(name, ExternalKind::function).value();
}

TEST(ExceptionPaths, FollowCallsThatNoHandlerStops) {
  const auto module = load_module(assemble(failing_program));
  const ir::CallGraph calls(*module);
  EXPECT_THAT(functions_where(*module, [&](uint32_t index) { return !calls.may_throw(index); }),
              testing::UnorderedElementsAre("yield", "message", "destroy", "terminate", "promises",
                                            "quiet", "points_quietly"));
  EXPECT_THAT(functions_where(*module, [&](uint32_t index) { return calls.may_be_caught(index); }),
              testing::UnorderedElementsAre("parse", "syntax_error"));
}

TEST(ExceptionPaths, ThatNothingCatchesAreNotCompiledAndLeaveLoopsTuned) {
  NativeInstance program(failing_program);
  const std::array roots{export_named(*program.module, "fill")};
  EXPECT_THAT(plan_call(*program.module, ir::CallGraph(*program.module), roots).reach,
              testing::ElementsAre(roots[0]));
  EXPECT_THAT(sources_for(*program.module, roots).at(0).text, testing::HasSubstr("STREAM(v"));
  EXPECT_EQ(program.call("fill", {{10}}).kind, Outcome::Kind::done);
  EXPECT_EQ(program.call("fill", {{2000}}).kind, Outcome::Kind::host_call);
}

TEST(ServerExceptions, AreCaughtThereOrBecomeTheOutcome) {
  NativeInstance program(failing_program);
  EXPECT_EQ(program.call("skips", {{4}}).results, std::vector{Value{4}});
  const Outcome thrown = program.call("parse", {{6}});
  EXPECT_EQ(thrown.kind, Outcome::Kind::exception);
  EXPECT_EQ(thrown.results, std::vector{Value{6}});
  EXPECT_EQ(program.call("parse", {{0}}).results, std::vector{Value{UINT32_MAX}});
}

TEST(ServerExceptions, CarryTheirTagAndPayloadAndTheGlobals) {
  NativeInstance program(R"((module
    (tag $reference (param funcref)) (tag $long (param f32 v128 i64))
    (global $written (mut i32) (i32.const 0))
    (func (export "long") (global.set $written (i32.const 3))
      (throw $long (f32.const 1.5) (v128.const i64x2 1 2) (i64.const -1)))
    (func (export "reference") (throw $reference (ref.null func)))))");
  const Outcome thrown = program.call("long");
  EXPECT_EQ(thrown.kind, Outcome::Kind::exception);
  EXPECT_EQ(thrown.tag, 1);
  EXPECT_EQ(thrown.results, (std::vector<Value>{Value::of(1.5F), {1, 2}, {UINT64_MAX}}));
  EXPECT_EQ(program.globals[0], Value{3});
  EXPECT_EQ(program.call("reference").kind, Outcome::Kind::host_call);
}

TEST(ServerExceptions, DoNotLeaveARegion) {
  NativeInstance program(R"((module
    (import "ferry.omp.v1" "parallel" (func $parallel (param i32 i32 i32)))
    (import "ferry.omp.v1" "worker" (func $worker (result i32)))
    (memory 32) (data (i32.const 2000000) "x")
    (global $__stack_pointer (mut i32) (i32.const 2000000))
    (tag $tag) (table funcref (elem $member))
    (func $member (param i32) (if (i32.eq (call $worker) (local.get 0)) (then (throw $tag))))
    (func (export "run") (param i32)
      (try_table (catch_all 0) (call $parallel (i32.const 0) (local.get 0) (i32.const 2))))))");
  EXPECT_EQ(program.call("run", {{0}}).trap, Trap::uncaught_exception);
  EXPECT_EQ(program.call("run", {{1}}).trap, Trap::uncaught_exception);
  EXPECT_EQ(program.call("run", {{2}}).kind, Outcome::Kind::done);
}

}  // namespace
}  // namespace ferry::test

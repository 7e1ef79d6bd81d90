// What the Runner makes of results, traps, faults, host calls and cancellation.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <set>
#include <thread>

#include "tests/support/tools.hpp"
#include "tests/translator/native_instance.hpp"
#include "translator/call_plan.hpp"

namespace ferry::test {
namespace {

using Kind = Outcome::Kind;

TEST(Runner, PassesValuesOfEveryTypeAndUpdatesGlobals) {
  NativeInstance program(R"((module
    (global $total (mut i64) (i64.const 40))
    (func (export "mix") (param i32 f64 v128) (result v128 f64 i32)
      (global.set $total (i64.add (global.get $total) (i64.extend_i32_u (local.get 0))))
      (local.get 2) (f64.sqrt (local.get 1)) (i32.const -1))))");
  const Outcome outcome = program.call("mix", {{2}, Value::of(2.25), {7, 8}});
  EXPECT_EQ(outcome.results, (std::vector<Value>{{7, 8}, Value::of(1.5), {UINT32_MAX}}));
  EXPECT_EQ(program.globals[0], Value{42});
  EXPECT_THROW(program.call("mix", {}), Error);
}

TEST(Runner, GivesNoVariableTheNameOfAType) {
  std::string text = R"((module (func (export "sum") (param v128) (result v128) local.get 0)";
  for (int i = 0; i < 200; ++i) text += " (i64x2.add (local.get 0))";
  NativeInstance program(text + "))");
  EXPECT_EQ(program.call("sum", {{1, 2}}).results, (std::vector<Value>{{201, 402}}));
}

TEST(Runner, GivesNoStubTheNameOfAType) {
  std::string imports;
  std::string calls;
  std::string parameters;
  std::string arguments;
  for (int i = 0; i <= 64; ++i, parameters += " i32", arguments += " (i32.const 0)") {
    imports += fmt::format(R"((import "env" "f{}" (func (param{}))))", i, parameters);
    calls += fmt::format("(call {}{})", i, arguments);
  }
  NativeInstance program(fmt::format(R"((module {} (func (export "all") {})))", imports, calls));
  EXPECT_EQ(program.call("all").reason, "env.f0");
}

TEST(Runner, NamesTheHostCallThatItMeets) {
  NativeInstance program(R"((module
    (import "env" "log\0a*/" (func $log (param i32)))
    (func (export "maybe") (param i32) (if (local.get 0) (then (call $log (i32.const 1)))))))");
  EXPECT_EQ(program.call("maybe", {{0}}).kind, Kind::done);
  const Outcome outcome = program.call("maybe", {{1}});
  EXPECT_EQ(outcome.kind, Kind::host_call);
  EXPECT_EQ(outcome.reason, printable("env.log\n*/"));
}

TEST(Runner, LeavesAFailedAssertionToTheDevice) {
  NativeInstance program(R"((module
    (import "env" "exit" (func $exit))
    (func $complain (loop (br 0)) (call $exit))
    (func (export "check") (param i32) (if (local.get 0) (then (call $complain) unreachable)))))");
  EXPECT_EQ(program.call("check", {{0}}).kind, Kind::done);
  EXPECT_EQ(program.call("check", {{1}}).kind, Kind::host_call);
}

TEST(Runner, CompilesNothingThatOnlyLeadsToAnAbort) {
  NativeInstance program(R"((module
    (import "env" "exit" (func $exit))
    (func $format (result i32) (i32.const 1))
    (func $complain (call $exit))
    (func (export "check") (param i32) (result i32)
      (if (local.get 0) (then (if (call $format) (then (call $complain))) unreachable))
      (i32.const 7))))");
  EXPECT_EQ(plan_call(*program.module, ir::CallGraph(*program.module), std::array{3U}).reach.size(),
            1);
  EXPECT_EQ(program.call("check", {{0}}).results, std::vector<Value>{{7}});
  EXPECT_EQ(program.call("check", {{1}}).kind, Kind::host_call);
}

TEST(Runner, CompilesStreamsOnlyForCodeThatNamesThem) {
  const auto module_that_calls = [](std::string_view callee) {
    const auto text = fmt::format(R"((module
      (table funcref (elem $Shape::sides $std::__2::ctype<char>::do_widen))
      (func $Shape::sides (result i32) (i32.const 4))
      (func $std::__2::ctype<char>::do_widen (result i32) (i32.const 5))
      (func $std::__2::locale::locale)
      (func $helper)
      (func (export "pick") (param i32) (result i32)
        (call ${}) (call_indirect (result i32) (local.get 0)))))",
                                  callee);
    return load_module(assemble(text));
  };
  NativeInstance plain(module_that_calls("helper"));
  EXPECT_EQ(plain.call("pick", {{0}}).results, std::vector<Value>{{4}});
  EXPECT_EQ(plain.call("pick", {{1}}).kind, Kind::host_call);
  NativeInstance streaming(module_that_calls("std::__2::locale::locale"));
  EXPECT_EQ(streaming.call("pick", {{1}}).results, std::vector<Value>{{5}});
}

TEST(Runner, SpendsNoOptimisationOnStreamCodeThatSeldomRuns) {
  const auto module_that_calls = [](std::string_view callee) {
    return load_module(assemble(fmt::format(R"((module
      (table funcref (elem $std::__2::num_put<char>::do_put $std::__2::num_get<char>::do_get
                           $std::__2::money_put<char>::do_put))
      (func (export "pick") (param i32) (result i32)
        (call $std::__2::basic_{0}<char>::sentry::sentry) (call_indirect (result i32) (local.get 0)))
      (func $std::__2::num_put<char>::do_put (result i32) (i32.const 4))
      (func $std::__2::num_get<char>::do_get (result i32) (i32.const 5))
      (func $std::__2::money_put<char>::do_put (result i32) (call $shared) (call $helper))
      (func $helper (result i32) (i32.const 6))
      (func $std::__2::basic_{0}<char>::sentry::sentry)
      (func $shared)
      (func $out_of_reach (call $shared))))",
                                            callee)));
  };
  const auto seldom_in = [&](std::string_view callee) {
    const auto module = module_that_calls(callee);
    std::set<uint32_t> seldom;
    for (const auto& unit : plan_call(*module, ir::CallGraph(*module), std::array{0U}).units) {
      if (unit.most == Effort::none) seldom.insert(unit.functions.begin(), unit.functions.end());
    }
    return seldom;
  };
  EXPECT_EQ(seldom_in("ostream"), (std::set<uint32_t>{2, 3, 4}));
  EXPECT_EQ(seldom_in("istream"), (std::set<uint32_t>{3, 4}));
  for (const char* compiler : {"clang-19", "gcc"}) {
    NativeInstance program(module_that_calls("ostream"), {compiler});
    EXPECT_EQ(program.call("pick", {{2}}).results, std::vector<Value>{{6}});
  }
}

TEST(Runner, LeavesTablesThatChangeToTheDevice) {
  constexpr std::string_view text = R"((module
    (table funcref (elem $one $two))
    (func $one (result i32) (i32.const 1))
    (func $two (result i32) (i32.const 2))
    (func (export "swap") (table.set 0 (i32.const 0) (ref.func $two)))
    (func (export "first") (result i32) (call_indirect (result i32) (i32.const 0)))))";
  NativeInstance mirror(text);
  EXPECT_EQ(mirror.call("swap").kind, Kind::host_call);
  EXPECT_EQ(mirror.call("first").kind, Kind::host_call);
  NativeInstance owner(text, {}, {.owns_tables = true});
  EXPECT_EQ(owner.call("swap").kind, Kind::done);
  EXPECT_EQ(owner.call("first").results, std::vector<Value>{{2}});
}

TEST(Runner, AsksTheMemoryAboutEachFault) {
  NativeInstance program(R"((module (memory 2)
    (func (export "increment") (param i32)
      (i32.store (local.get 0) (i32.add (i32.load (i32.const 65540)) (i32.const 1))))))");
  std::vector<std::pair<uint64_t, bool>> faults;
  program.memory.on_fault = [&](uint64_t offset, bool is_write) {
    if (offset >= 2 * page_size) return offset % 8 == 0 ? Fault::out_of_bounds : Fault::abandon;
    faults.emplace_back(offset, is_write);
    program.memory.protect(1, is_write ? PROT_READ | PROT_WRITE : PROT_READ);
    return Fault::resume;
  };
  program.memory.protect(1, PROT_NONE);
  EXPECT_EQ(program.call("increment", {{65544}}).kind, Kind::done);
  EXPECT_EQ(faults, (decltype(faults){{65540, false}, {65544, true}}));
  EXPECT_EQ(program.memory.bytes()[65544], 1);
  EXPECT_EQ(program.call("increment", {{0xfffffff0}}).trap, Trap::memory_out_of_bounds);
  EXPECT_EQ(program.call("increment", {{0xfffffff4}}).kind, Kind::abandoned);
}

TEST(Runner, NeverNestsDeeperThanTheDeviceWould) {
  NativeInstance program(R"((module (memory 1)
    (func $down (export "down") (param i32) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.store (i32.const 0) (call $down (i32.sub (local.get 0) (i32.const 1))))
              (local.get 0))
        (else (i32.const 0))))))");
  EXPECT_EQ(program.call("down", {{10'000}}, 10'002).kind, Kind::done);
  EXPECT_EQ(program.call("down", {{10'000}}, 10'000).trap, Trap::call_stack_exhausted);
  // This one overflows the thread's own stack.
  EXPECT_EQ(program.call("down", {{1 << 30}}, UINT32_MAX).trap, Trap::call_stack_exhausted);
  EXPECT_EQ(program.call("down", {{3}}).results, std::vector<Value>{{3}});
}

TEST(Runner, TrapsWhenTheCStackOverflows) {
  NativeInstance program(R"((module (memory 1) (data (i32.const 4096) "x")
    (global $__stack_pointer (mut i32) (i32.const 4096))
    (func (export "reserve") (param i32)
      (global.set 0 (i32.sub (global.get 0) (local.get 0))))))");
  EXPECT_EQ(program.call("reserve", {{4000}}).kind, Kind::done);
  EXPECT_EQ(program.globals[0], Value{96});
  EXPECT_EQ(program.call("reserve", {{112}}).trap, Trap::c_stack_overflow);
}

TEST(Runner, CancelsALoopThatNeverEnds) {
  NativeInstance program(R"((module (memory 1)
    (func (export "spin") (param i32) (drop (i32.load (i32.const 0))) (loop (br_if 0 (local.get 0))))))");
  std::jthread canceller;
  program.memory.protect(0, PROT_NONE);
  program.memory.on_fault = [&](uint64_t, bool) {
    program.memory.protect(0, PROT_READ);
    canceller = std::jthread([&] { program.runner.cancel(); });
    return Fault::resume;
  };
  EXPECT_EQ(program.call("spin", {{1}}).kind, Kind::abandoned);
  canceller.join();
  EXPECT_EQ(program.call("spin", {{0}}).kind, Kind::abandoned);
  program.runner.clear_cancel();
  EXPECT_EQ(program.call("spin", {{0}}).kind, Kind::done);
}

/// `mark` stores each iteration's thread number, plus one, just above the stack. In `fail`, thread
/// 1 traps while the others loop for ever.
constexpr std::string_view parallel_program = R"((module
  (import "ferry.omp.v1" "parallel" (func $parallel (param i32 i32 i32)))
  (import "ferry.omp.v1" "parallel_for"
    (func $for (param i32 i32 i64 i32 i32 i32 i32 i32 i64 i32 i32)))
  (import "ferry.omp.v1" "worker" (func $worker (result i32)))
  (memory 32) (data (i32.const 2000000) "x")
  (global $__stack_pointer (mut i32) (i32.const 2000000))
  (table funcref (elem $unused $body $member))
  (func $unused)
  (func $body (param $context i32) (param $first i64) (param $end i64) (param i32)
    (memory.fill (i32.add (local.get $context) (i32.wrap_i64 (local.get $first)))
                 (i32.add (call $worker) (i32.const 1))
                 (i32.wrap_i64 (i64.sub (local.get $end) (local.get $first)))))
  (func $member (param i32)
    (loop (br_if 0 (i32.ne (call $worker) (i32.const 1))))
    unreachable)
  (func (export "fail") (call $parallel (i32.const 2) (i32.const 0) (i32.const 0)))
  (func (export "mark") (param $body i32) (param $count i64)
    (call $for (local.get $body) (i32.const 2000000) (local.get $count) (i32.const 0) (i32.const 0)
      (i32.const 0) (i32.const 0) (i32.const 1) (i64.const 0) (i32.const 0) (i32.const 0)))))";

std::string marks(NativeInstance& program) {
  std::string text;
  for (const uint8_t mark : program.memory.bytes().subspan(2000000, 6)) text += char('0' + mark);
  return text;
}

TEST(Runner, SharesALoopBetweenThreadsAndStopsThemAllOnATrap) {
  NativeInstance program(parallel_program, {}, {.openmp = {.workers = 3}});
  EXPECT_EQ(program.call("fail").trap, Trap::unreachable);
  EXPECT_EQ(program.call("mark", {{0}, {6}}).trap, Trap::indirect_call_type_mismatch);
  EXPECT_EQ(program.call("mark", {{9}, {6}}).trap, Trap::undefined_element);
  EXPECT_EQ(program.call("mark", {{1}, {6}}).kind, Kind::done);
  EXPECT_EQ(marks(program), "112233");
}

/// Answers according to the loop's length.
struct ScriptedAccelerator final : LoopAccelerator {
  LoopResult offer(const LoopLaunch& launch) override {
    body = launch.body;
    if (launch.loop.count == 3) fail("the driver is gone");
    return {.ran = launch.loop.count == 5, .threads = threads};
  }
  void ran_on_cpu(const LoopLaunch&, std::chrono::nanoseconds) override { ++on_cpu; }

  uint32_t body = 0;
  uint32_t threads = 0;
  int on_cpu = 0;
};

TEST(Runner, OffersLoopsToTheAccelerator) {
  ScriptedAccelerator accelerator;
  NativeInstance program(parallel_program, {}, {{.workers = 2}, &accelerator});
  EXPECT_EQ(program.call("mark", {{1}, {3}}).reason, "the driver is gone");
  EXPECT_EQ(program.call("mark", {{1}, {5}}).kind, Kind::done);
  EXPECT_EQ(marks(program).substr(1), "00000");
  EXPECT_EQ(accelerator.on_cpu, 0);
  EXPECT_EQ(program.call("mark", {{1}, {6}}).kind, Kind::done);
  EXPECT_EQ(marks(program), "111222");
  EXPECT_EQ(accelerator.on_cpu, 1);
  EXPECT_EQ(program.module->function_name(accelerator.body), "body");
  accelerator.threads = 1;
  EXPECT_EQ(program.call("mark", {{1}, {6}}).kind, Kind::done);
  EXPECT_EQ(marks(program), "111111");
}

}  // namespace
}  // namespace ferry::test

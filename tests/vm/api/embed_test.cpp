// The C++ embedding API: calls both ways, memory, limits and stopping.
#include <gmock/gmock.h>
#include <pthread.h>

#include <thread>

#include "tests/support/eventually.hpp"
#include "tests/support/tools.hpp"
#include "tests/vm/api/trapped.hpp"

namespace ferry::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

auto fails_with(const std::string& text) {
  return ThrowsMessage<std::runtime_error>(HasSubstr(text));
}

const Bytecode& sample() {
  static const Bytecode bytecode(assemble(R"(
    (import "env" "host" (func $host (param i32) (result i32)))
    (memory 1)
    (table funcref (elem $double $crash))
    (data (i32.const 16) "hello\00")
    (data (i32.const 65533) "end")
    (func $relay (export "relay") (param i32) (result i32) (call $host (local.get 0)))
    (func $double (export "double") (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1)))
    (func $crash (export "crash") (param i32) (result i32) (i32.div_u (i32.const 1) (local.get 0)))
    (func (export "mix") (param i32 i64 f32) (result f64)
      (f64.add (f64.convert_i64_s (i64.add (i64.extend_i32_s (local.get 0)) (local.get 1)))
               (f64.promote_f32 (local.get 2))))
    (func (export "swap") (param v128 externref) (result externref v128)
      (local.get 1) (local.get 0))
    (func (export "take") (param funcref))
    (func (export "peek") (param i32) (result i32) (i32.load8_u (local.get 0)))
    (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
    (func $spin (export "spin") (loop (br 0)))
    (func $down (export "down") (param i32) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
        (else (i32.const 0)))))"));
  return bytecode;
}

using Host = std::function<int32_t(Guest&, int32_t)>;

Program start(
    const Host& host = [](Guest&, int32_t x) { return x; }, const ProgramOptions& options = {}) {
  Imports imports;
  imports.define("env", "host", host);
  return Program(sample(), imports, options);
}

TEST(Embed, CallsExportsWithTheirTypes) {
  Program program = start();
  EXPECT_EQ(program.call<double>("mix", -1, int64_t{1} << 40, 0.5F), 0x1p40 - 0.5);
  EXPECT_THAT([&] { program.call<float>("double", 1); },
              fails_with("double is (i32) -> i32, but was called as (i32) -> f32"));
  EXPECT_THAT([&] { program.call("absent"); }, fails_with("no function named \"absent\""));
}

TEST(Embed, PassesVectorsAndReferences) {
  Program program = start();
  const FunctionType& type = *sample().function_type("swap");
  const Value arguments[] = {{1, 2}, {42}};
  Value results[2];
  program.invoke("swap", {type.parameters, type.results}, arguments, results);
  EXPECT_THAT(results, ElementsAre(arguments[1], arguments[0]));
  EXPECT_THAT([&] { program.invoke("swap", {type.parameters, type.results}, {}, results); },
              fails_with("0 arguments and 2 results do not suit"));
  const Signature take{sample().function_type("take")->parameters, {}};
  EXPECT_THAT([&] { program.invoke("take", take, {&arguments[1], 1}, {}); }, fails_with("funcref"));
}

TEST(Embed, NamesAMissingOrMistypedImport) {
  EXPECT_THAT([] { Program{sample()}; }, fails_with("env.host (i32) -> i32"));
  Imports imports;
  imports.define("env", "host", [](Guest&, double) {});
  EXPECT_THAT([&] { Program(sample(), imports); }, fails_with("(f64) -> ()"));
  EXPECT_THAT([&] { imports.define("env", "host", [](Guest&) {}); }, fails_with("defined twice"));
}

TEST(Embed, AHostFunctionReadsAndWritesMemory) {
  Program program = start([](Guest& guest, int32_t address) {
    guest.writable_bytes(address, 1)[0] = 'j';
    return guest.c_string(address) == "jello" && guest.string(address + 1, 3) == "ell";
  });
  EXPECT_EQ(program.call<int32_t>("relay", 16), 1);
  EXPECT_EQ(program.call<int32_t>("peek", 16), 'j');
  for (const int32_t address : {65533, 65536, -1}) {
    const Trapped trapped = trap_of([&] { program.call<int32_t>("relay", address); });
    EXPECT_EQ(trapped.cause, Trap::memory_out_of_bounds);
    EXPECT_THAT(trapped.backtrace, ElementsAre("host", "relay"));
  }
}

TEST(Embed, AHostFunctionCallsBack) {
  Program program = start([](Guest& guest, int32_t pointer) {
    return guest.call<int32_t>("double", 10) + guest.call<int32_t>(FunctionPointer(pointer), 0);
  });
  EXPECT_EQ(program.call<int32_t>("relay", 0), 20);
  const Trapped trapped = trap_of([&] { program.call<int32_t>("relay", 1); });
  EXPECT_EQ(trapped.cause, Trap::integer_divide_by_zero);
  EXPECT_EQ(trapped.backtrace.front(), "crash");
  EXPECT_EQ(trapped.backtrace.back(), "relay");
  EXPECT_EQ(trap_of([&] { program.call<int32_t>("relay", 2); }).cause, Trap::undefined_element);
}

TEST(Embed, AHostFunctionMayCatchATrapAndFailItself) {
  Program program = start([](Guest& guest, int32_t fails) {
    const Trapped inner = trap_of([&] { guest.call<int32_t>("crash", 0); });
    if (fails) throw std::runtime_error("the sensor is unplugged");
    return inner.cause == Trap::integer_divide_by_zero;
  });
  EXPECT_EQ(program.call<int32_t>("relay", 0), 1);
  const Trapped trapped = trap_of([&] { program.call<int32_t>("relay", 1); });
  EXPECT_STREQ(trapped.what(), "the sensor is unplugged");
  EXPECT_THAT(trapped.backtrace, ElementsAre("host", "relay"));
}

TEST(Embed, EndlessCallsBetweenHostAndGuestTrapOnAThreadOfTwoMebibytes) {
  const auto body = [](void*) -> void* {
    Program program =
        start([](Guest& guest, int32_t x) { return guest.call<int32_t>("relay", x); });
    EXPECT_EQ(trap_of([&] { program.call<int32_t>("relay", 0); }).cause,
              Trap::call_stack_exhausted);
    EXPECT_EQ(program.call<int32_t>("double", 4), 8);
    return nullptr;
  };
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, 2 << 20);
  pthread_t thread{};
  ASSERT_EQ(::pthread_create(&thread, &attributes, body, nullptr), 0);
  ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
}

TEST(Embed, ProgramsShareNothing) {
  Program first = start();
  Program second = start();
  first.writable_bytes(16, 1)[0] = 0;
  EXPECT_EQ(second.c_string(16), "hello");
}

TEST(Embed, StartAndInitializeRunOnceBeforeTheFirstCall) {
  Program program(Bytecode(assemble(R"(
    (global $n (mut i32) (i32.const 1))
    (func $start (global.set $n (i32.add (global.get $n) (i32.const 1))))
    (start $start)
    (func (export "_initialize") (global.set $n (i32.mul (global.get $n) (i32.const 10))))
    (func (export "get") (result i32) (global.get $n)))")));
  EXPECT_EQ(program.call<int32_t>("get"), 20);
  EXPECT_EQ(program.call<int32_t>("get"), 20);
}

TEST(Embed, AProgramThatFailedToStartCannotBeCalled) {
  Program program(Bytecode(assemble(R"((func $f unreachable) (start $f) (func (export "g")))")));
  EXPECT_EQ(trap_of([&] { program.call("g"); }).cause, Trap::unreachable);
  EXPECT_THAT([&] { program.call("g"); }, fails_with("did not finish"));
}

TEST(EmbedLimits, Memory) {
  ProgramOptions options;
  options.max_memory = 3 << 16;
  Program program = start([](Guest&, int32_t) { return 0; }, options);
  EXPECT_EQ(program.call<int32_t>("grow", 2), 1);
  EXPECT_FALSE(program.reached_memory_limit());
  EXPECT_EQ(program.call<int32_t>("grow", 1), -1);
  EXPECT_TRUE(program.reached_memory_limit());
  EXPECT_EQ(program.memory_size(), options.max_memory);
}

TEST(EmbedLimits, Depth) {
  EXPECT_EQ(start().call<int32_t>("down", 10'000), 10'000);
  ProgramOptions options;
  options.max_depth = 100;
  Program program = start([](Guest&, int32_t) { return 0; }, options);
  EXPECT_EQ(program.call<int32_t>("down", 99), 99);
  const Trapped trapped = trap_of([&] { program.call<int32_t>("down", 100); });
  EXPECT_EQ(trapped.limit, Limit::depth);
  EXPECT_THAT(trapped.backtrace_text(), HasSubstr("  in down (64 times)\n  and 3"));
}

TEST(EmbedLimits, Stack) {
  ProgramOptions options;
  options.max_stack = 65536;
  Program program = start([](Guest&, int32_t) { return 0; }, options);
  EXPECT_EQ(trap_of([&] { program.call<int32_t>("down", 50'000); }).limit, Limit::stack);
}

TEST(EmbedLimits, OnesThatMakeNoSenseAreRefused) {
  const auto with = [](uint32_t depth, size_t stack) {
    return [=] {
      ProgramOptions options;
      options.max_depth = depth;
      options.max_stack = stack;
      start([](Guest&, int32_t) { return 0; }, options);
    };
  };
  for (const uint32_t depth : {0U, UINT32_MAX}) {
    EXPECT_THAT(with(depth, 1 << 20), fails_with("limit on depth"));
  }
  for (const size_t stack : {size_t{0}, SIZE_MAX}) {
    EXPECT_THAT(with(100, stack), fails_with("limit on the stack"));
  }
}

TEST(EmbedLimits, TimeIsForEachCall) {
  ProgramOptions options;
  options.timeout = 200ms;
  Program program = start([](Guest&, int32_t) { return 0; }, options);
  for (int round = 0; round < 2; ++round) {
    const Trapped trapped = trap_of([&] { program.call("spin"); });
    EXPECT_EQ(trapped.limit, Limit::time);
    EXPECT_THAT(trapped.backtrace, ElementsAre("spin"));
    EXPECT_EQ(program.call<int32_t>("down", 3), 3);
  }
}

TEST(EmbedLimits, AnotherThreadStopsACall) {
  Program program = start();
  std::jthread stopper([&, start = std::clock()] {
    test::eventually([&] { return std::clock() - start > CLOCKS_PER_SEC / 100; });
    program.stop();
  });
  const Trapped trapped = trap_of([&] { program.call("spin"); });
  stopper.join();
  EXPECT_EQ(trapped.cause, Trap::interrupted);
  EXPECT_EQ(trapped.limit, Limit::none);
  const Trapped later = trap_of([&] { program.call<int32_t>("double", 1); });
  EXPECT_EQ(later.cause, Trap::interrupted);
  EXPECT_THAT(later.backtrace, ElementsAre());
  program.resume();
  EXPECT_EQ(program.call<int32_t>("double", 1), 2);
}

}  // namespace
}  // namespace ferry::test

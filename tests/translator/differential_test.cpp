// Runs the same calls on the interpreter and as compiled code, and compares all that they leave.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/support/native_code.hpp"
#include "tests/support/tools.hpp"
#include "tests/translator/native_instance.hpp"
#include "translator/loop_tuning.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::test {
namespace {

std::shared_ptr<const Module> compile_library(const std::filesystem::path& source,
                                              std::vector<std::string> flags) {
  const std::filesystem::path module = scratch_path("module.wasm");
  flags.insert(flags.begin(), {"clang-19", "--target=wasm32-wasi", "-w", "-mexec-model=reactor",
                               source, "-o", module});
  output_of(flags);
  return load_module(read_file(module));
}

/// An instance on the device, of which a random part or all has native code.
struct OnDevice {
  OnDevice(const std::shared_ptr<const Module>& module, const char* compiler,
           std::optional<uint32_t> seed, bool explicit_bounds)
      : instance(module, nullptr, {.guarded = true, .explicit_bounds = explicit_bounds}) {
    EXPECT_EQ(instance.initialize(), Trap::none);
    tier.emplace(instance, ThreadOptions().max_call_depth);
    thread.emplace(instance);
    if (!seed) {
      install(*tier, own_functions(*module), Effort::full, compiler);
      return;
    }
    for (const auto& unit : random_units(*module, *seed))
      install(*tier, unit, Effort::full, compiler);
  }

  Instance instance;
  std::optional<DeviceTier> tier;
  std::optional<Thread> thread;
};

/// One module, on the interpreter, on the server and on the device's native tier. With a seed the
/// device mixes its tiers at random, and otherwise it checks bounds.
class Pair {
 public:
  Pair(const std::shared_ptr<const Module>& module, const char* compiler,
       std::optional<uint32_t> seed = {})
      : native_(module, {compiler}),
        device_(module, compiler, seed, seed.value_or(0) % 3 == 0),
        instance_(module, [](const Import&) { return std::nullopt; }) {
    EXPECT_EQ(instance_.initialize(), Trap::none);
  }

  void write(uint32_t address, std::span<const uint8_t> bytes) {
    std::ranges::copy(bytes, native_.memory.base() + address);
    std::ranges::copy(bytes, instance_.memory().writable(address, bytes.size()));
    std::ranges::copy(bytes, device_.instance.memory().writable(address, bytes.size()));
  }

  /// Gives the trap that both met.
  Trap expect_same(std::string_view name, const std::vector<Value>& arguments = {}) {
    const uint32_t function = native_.module->find_export(name, ExternalKind::function).value();
    std::vector<Value> results(native_.module->type_of(function).results.size());
    const Trap trap = thread_.call(function, arguments, results);
    const Outcome outcome = native_.call(name, arguments);
    EXPECT_EQ(outcome.trap, trap) << name;
    std::vector<Value> device_results(results.size());
    EXPECT_EQ(device_.thread->call(function, arguments, device_results), trap) << name;
    if (trap != Trap::none) {
      EXPECT_EQ(functions_of(device_.thread->backtrace()), functions_of(thread_.backtrace()));
      std::ranges::copy(instance_.memory().bytes(), device_.instance.memory().data());
      std::ranges::copy(instance_.memory().bytes(), native_.memory.base());
      return trap;
    }
    EXPECT_EQ(outcome.results, results) << name;
    EXPECT_TRUE(as_text(instance_.memory().bytes()) == as_text(native_.memory.bytes())) << name;
    EXPECT_EQ(device_results, results) << name;
    EXPECT_TRUE(as_text(instance_.memory().bytes()) == as_text(device_.instance.memory().bytes()))
        << name;
    return trap;
  }

 private:
  static std::vector<uint32_t> functions_of(const Backtrace& backtrace) {
    std::vector<uint32_t> functions;
    for (const BacktraceFrame& frame : backtrace.frames) functions.push_back(frame.function);
    return functions;
  }

  NativeInstance native_;
  OnDevice device_;
  Instance instance_;
  Thread thread_{instance_};
};

class Differential : public testing::TestWithParam<const char*> {
 protected:
  static const char* compiler() { return GetParam(); }
};

/// Every loop's body begins with a block, so counting blocks makes each program end.
std::string bounded_csmith_program(int seed) {
  // It writes platform.info into the current folder.
  const std::string text = output_of({"env", "-C", scratch_path("").native(), "csmith", "--nomain",
                                      "--max-funcs", "5", "--seed", std::to_string(seed)});
  std::string program = "static int fuel = 200000;\n";
  constexpr std::string_view block = "{ /* block id";
  size_t done = 0;
  for (size_t at = 0; (at = text.find(block, done)) != std::string::npos; done = at + 1) {
    program += text.substr(done, at + 1 - done) + "if (--fuel < 0) __builtin_trap();";
  }
  program += text.substr(done) + "void run(void) { func_1(); }\n";
  // Unless the variables are external, the guest's compiler drops their stores.
  const size_t variables = program.find("--- GLOBAL VARIABLES ---");
  return program.insert(program.rfind('\n', variables), "\n#define static");
}

/// FERRY_CSMITH_PROGRAMS asks for a longer run.
TEST_P(Differential, CsmithPrograms) {
  const char* wanted = std::getenv("FERRY_CSMITH_PROGRAMS");
  const int programs = wanted != nullptr ? std::stoi(wanted) : 4;
  const std::vector<std::string> styles[] = {
      {"-O2"}, {"-O0"}, {"-O3", "-msimd128", "-mbulk-memory"}, {"-Os"}};
  int finished = 0;
  for (int seed = 1; seed <= programs; ++seed) {
    SCOPED_TRACE(seed);
    std::vector<std::string> flags = styles[seed % std::size(styles)];
    flags.insert(flags.end(), {"-I/usr/include/csmith", "-Wl,--export=run"});
    const auto source = scratch_file("program.c", bounded_csmith_program(seed));
    finished +=
        Pair(compile_library(source, flags), compiler(), seed).expect_same("run") == Trap::none;
  }
  EXPECT_GT(finished, programs / 2);
}

/// In each lane of floating point these are finite numbers, so that no NaN arises.
std::vector<uint8_t> random_bytes(std::mt19937& random, size_t count) {
  std::vector<uint8_t> bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = random() & (i % 4 == 3 ? 0xbf : 0xff);
  return bytes;
}

std::shared_ptr<const Module> loops_module() {
  return compile_library(source_path("tests/translator/loops.c"),
                         {"-O2", "-mnontrapping-fptoint", "-Wl,--initial-memory=131072"});
}

TEST_P(Differential, TunedLoopsAtAnyLengthAndOverlap) {
  const auto module = loops_module();
  Pair pair(module, compiler());
  std::mt19937 random(1);
  const std::vector<uint8_t> data = random_bytes(random, 16384);
  for (const Export& loop : module->exports) {
    if (loop.kind != ExternalKind::function || loop.name == "_initialize") continue;
    for (uint64_t length = 0; length < 300; length += 1 + length / 8) {
      const auto array = [&] { return Value{8192 + 8 * (random() % (length % 2 ? 8 : 1000))}; };
      pair.write(8192, data);
      EXPECT_EQ(pair.expect_same(loop.name, {array(), array(), array(), {length}}), Trap::none);
    }
    EXPECT_EQ(pair.expect_same(loop.name, {{131000}, {8192}, {8192}, {2000}}),
              Trap::memory_out_of_bounds);
  }
}

TEST_P(Differential, LoopsWhoseAddressesOrCountersWrap) {
  Pair pair(load_module(assemble(R"((module (memory 1)
    (func (export "sum") (param $at i32) (param $i i32) (param $end i32) (result i32) (local $sum i32)
      (loop
        (if (i32.lt_u (local.get $at) (i32.const 1000)) (then
          (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $at))))))
        (local.set $at (i32.add (local.get $at) (i32.const 4)))
        (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 0x30000000)))
                           (local.get $end))))
      (i32.add (local.get $sum) (local.get $at)))
    (func (export "fill_down") (param $at i32) (param $count i32)
      (loop
        (i32.store offset=100 (local.get $at) (local.get $count))
        (local.set $at (i32.sub (local.get $at) (i32.const 4)))
        (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
    ;; It looks unrolled by two, but a counter's half step would lead far out of bounds.
    (func (export "pairs") (param $i i32) (local $at i32)
      (loop
        (local.set $at (i32.mul (local.get $i) (i32.const 0x80000004)))
        (i32.store (local.get $at) (i32.const 7))
        (i32.store (i32.add (local.get $at) (i32.const 0x80000004)) (i32.const 7))
        (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 2))) (i32.const 64)))))))")),
            compiler());
  std::mt19937 random(2);
  pair.write(0, random_bytes(random, 1000));
  EXPECT_EQ(pair.expect_same("sum", {{0}, {0}, {0xf0000000}}), Trap::none);
  EXPECT_EQ(pair.expect_same("sum", {{0xfffffff8}, {0}, {0xf0000000}}), Trap::none);
  EXPECT_EQ(pair.expect_same("sum", {{0}, {0x20000000}, {0xf0000000}}), Trap::none);
  EXPECT_EQ(pair.expect_same("fill_down", {{40}, {11}}), Trap::none);
  EXPECT_EQ(pair.expect_same("fill_down", {{40}, {12}}), Trap::memory_out_of_bounds);
  EXPECT_EQ(pair.expect_same("pairs", {{0}}), Trap::memory_out_of_bounds);
}

INSTANTIATE_TEST_SUITE_P(Compilers, Differential, testing::Values("clang-19", "gcc"),
                         [](const auto& test) { return std::string(test.param, 3); });

/// The loads and stores in the twin of the function's first loop.
size_t accesses_in_twin(const Module& module, std::string_view name) {
  ir::Function function =
      ir::build(module, module.find_export(name, ExternalKind::function).value());
  ir::tune_loops(function);
  const auto original = std::ranges::find(function.blocks, true, &ir::Block::seldom);
  if (original == function.blocks.end()) return 0;
  const ir::Block& twin = function.blocks[(original - 1)->edges.at(1).target];
  return std::ranges::count_if(twin.nodes, [&](ir::NodeId id) { return function[id].is_access(); });
}

TEST(LoopTuning, UndoesTheUnrollingOfTheGuestsCompiler) {
  const auto module = loops_module();
  const std::pair<const char*, size_t> as_in_the_source[] = {
      {"saxpy", 3},       {"scale", 2},       {"reflect", 3}, {"odd_length", 3},
      {"backwards", 3},   {"dot_product", 2}, {"largest", 1}, {"place_of_smallest", 1},
      {"running_sum", 2}, {"differences", 2}, {"to_grey", 4}, {"ramp", 1},
      {"look_up", 3},     {"long_counter", 2}};
  for (const auto& [name, accesses] : as_in_the_source) {
    EXPECT_EQ(accesses_in_twin(*module, name), accesses) << name;
  }
}

}  // namespace
}  // namespace ferry::test

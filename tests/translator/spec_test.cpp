// Runs, as compiled code, every command of the WebAssembly test suites that calls a function of
// a self-contained module: one that imports nothing and that nothing imports.
#include <gtest/gtest.h>

#include <map>

#include "tests/spec/script.hpp"
#include "tests/support/tools.hpp"
#include "tests/translator/native_instance.hpp"

namespace ferry::test {
namespace {

using spec::ScriptCommand;

struct Counts {
  size_t passed = 0;
  size_t other_nans = 0;  ///< Right but for a NaN's payload, which Ferry does not promise.
};

/// Whether both are NaNs in each lane of `bits` bits where they differ.
bool differ_in_nans(const spec::ScriptValue& expected, Value actual, unsigned bits) {
  const uint64_t magnitude = ~uint64_t{0} >> (65 - bits);
  const uint64_t infinity = bits == 32 ? 0x7f800000 : 0x7ff0000000000000;
  for (unsigned at = 0; at < 128; at += bits) {
    const auto lane = [&](Value all) { return (at < 64 ? all.low : all.high) >> at % 64; };
    const uint64_t differences = (lane(actual) & lane(expected.mask)) ^ lane(expected.value);
    if (differences << (64 - bits) == 0) continue;
    if (std::min(lane(actual) & magnitude, lane(expected.value) & magnitude) <= infinity) {
      return false;
    }
  }
  return true;
}

class ScriptRunner {
 public:
  ScriptRunner(const TestCompiler& compiler, Counts& counts)
      : compiler_(compiler), counts_(counts) {}

  /// Empty unless the command fails.
  std::string run(const ScriptCommand& command) {
    if (command.kind == ScriptCommand::Kind::module) {
      subjects_[""] = subjects_[command.name] = std::make_shared<Subject>(Subject{&command.bytes});
    } else if (command.kind == ScriptCommand::Kind::register_module) {
      subjects_.at(command.name)->bytes = nullptr;
    } else if (command.kind >= ScriptCommand::Kind::action &&
               command.kind <= ScriptCommand::Kind::assert_exception &&
               !command.action.gets_global) {
      if (NativeInstance* instance = instantiate(*subjects_.at(command.action.module))) {
        return judge(command, instance->call(command.action.field, command.action.arguments));
      }
    }
    return {};
  }

 private:
  /// A module is compiled when it is first called.
  struct Subject {
    const std::vector<uint8_t>* bytes;  ///< Null unless it is self-contained.
    std::unique_ptr<NativeInstance> instance = {};
  };

  NativeInstance* instantiate(Subject& subject) {
    if (subject.bytes == nullptr) return nullptr;
    if (subject.instance) return subject.instance.get();
    const auto module = load_module(*subject.bytes);
    if (!module->imports.empty()) return nullptr;
    subject.instance =
        std::make_unique<NativeInstance>(module, compiler_, RunnerOptions{.owns_tables = true});
    if (module->start) {
      EXPECT_EQ(
          subject.instance->runner.call(*module->start, {}, subject.instance->globals, 99).kind,
          Outcome::Kind::done);
    }
    return subject.instance.get();
  }

  std::string judge(const ScriptCommand& command, const Outcome& outcome) {
    if (command.kind == ScriptCommand::Kind::assert_trap ||
        command.kind == ScriptCommand::Kind::assert_exhaustion) {
      if (outcome.kind != Outcome::Kind::trap || !command.text.starts_with(outcome.reason)) {
        return fmt::format("'{}', not {}", outcome.reason, command.text);
      }
    } else if (command.kind == ScriptCommand::Kind::assert_exception) {
      if (outcome.kind != Outcome::Kind::exception) return "no exception";
    } else if (outcome.kind != Outcome::Kind::done) {
      return outcome.reason;
    } else if (command.kind == ScriptCommand::Kind::assert_return) {
      const std::string failure = spec::mismatch(command.expected, outcome.results);
      if (!failure.empty()) return is_other_nan(command, outcome) ? "" : failure;
    }
    ++counts_.passed;
    return {};
  }

  bool is_other_nan(const ScriptCommand& command, const Outcome& outcome) {
    const bool is_other = outcome.results.size() == 1 &&
                          (differ_in_nans(command.expected[0], outcome.results[0], 32) ||
                           differ_in_nans(command.expected[0], outcome.results[0], 64));
    counts_.other_nans += is_other;
    return is_other;
  }

  const TestCompiler& compiler_;
  Counts& counts_;
  std::map<std::string, std::shared_ptr<Subject>> subjects_;
};

/// FERRY_SPEC_CC chooses another compiler, and FERRY_SPEC_OPTIMISE turns its optimisation on.
void run_folder(std::string_view relative, size_t expected_count) {
  const auto folder = data_path(relative);
  if (!folder) GTEST_SKIP() << "FERRY_TEST_DATA has no " << relative;
  const char* compiler = std::getenv("FERRY_SPEC_CC");
  const TestCompiler chosen{compiler ? compiler : "clang-19",
                            std::getenv("FERRY_SPEC_OPTIMISE") ? Effort::full : Effort::none};
  Counts counts;
  for (const auto& path : spec::find_scripts(*folder)) {
    ScriptRunner runner(chosen, counts);
    const std::vector<ScriptCommand> commands = spec::read_script(path);
    for (const ScriptCommand& command : commands) {
      const std::string failure = runner.run(command);
      if (!failure.empty()) ADD_FAILURE_AT(path.c_str(), static_cast<int>(command.line)) << failure;
    }
  }
  fmt::print("{} commands pass, and {} more but for a NaN's payload\n", counts.passed,
             counts.other_nans);
  EXPECT_EQ(counts.passed + counts.other_nans, expected_count);
}

TEST(NativeSpec, PassesTheCoreCalls) { run_folder("wasm-spec", 22'392); }
TEST(NativeSpec, PassesTheSimdCalls) { run_folder("wasm-spec/simd", 24'327); }
TEST(NativeSpec, PassesTheExceptionCalls) { run_folder("wasm-proposals/exceptions", 21); }
TEST(NativeSpec, PassesTheTailCalls) { run_folder("wasm-proposals/tail-call", 78); }
TEST(NativeSpec, PassesTheExtendedConstantCalls) {
  run_folder("wasm-proposals/extended-const", 13);
}
TEST(NativeSpec, PassesTheAtomicCalls) { run_folder("wasm-proposals/threads", 246); }

}  // namespace
}  // namespace ferry::test

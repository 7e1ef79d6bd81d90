#include "tests/spec/device_scripts.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "tests/spec/script.hpp"
#include "tests/support/tools.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::spec {
namespace {

using Kind = ScriptCommand::Kind;

/// The module that the suite expects a host to provide.
const std::vector<uint8_t>& spectest() {
  static const auto bytes = test::assemble(R"((module
    (func (export "print"))
    (func (export "print_i32") (param i32))
    (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32))
    (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32))
    (func (export "print_f64_f64") (param f64 f64))
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (memory (export "memory") 1 2)))");
  return bytes;
}

std::string trap_mismatch(Trap trap, const std::string& expected) {
  if (trap != Trap::none && expected.starts_with(describe(trap))) return {};
  return fmt::format("{}, not {}", describe(trap), expected);
}

class ScriptRunner {
 public:
  ScriptRunner(const TierMaker& make_tier, bool explicit_bounds)
      : make_tier_(make_tier), explicit_bounds_(explicit_bounds) {
    EXPECT_EQ(instantiate(spectest()), Trap::none);
    registered_["spectest"] = &instances_.back();
  }

  /// Empty if the command passes, or else what went wrong.
  std::string run(const ScriptCommand& command) {
    std::vector<Value> results;
    switch (command.kind) {
      case Kind::module: {
        const Trap trap = instantiate(command.bytes);
        named_[""] = named_[command.name] = &instances_.back();
        return trap == Trap::none ? "" : std::string(describe(trap));
      }
      case Kind::register_module:
        registered_[command.text] = named_.at(command.name);
        return {};
      case Kind::action:
      case Kind::assert_return: {
        const Trap trap = perform(command.action, results);
        if (trap != Trap::none) return std::string(describe(trap));
        return command.kind == Kind::action ? "" : mismatch(command.expected, results);
      }
      case Kind::assert_trap:
      case Kind::assert_exhaustion:
        return trap_mismatch(perform(command.action, results), command.text);
      case Kind::assert_exception:
        return perform(command.action, results) == Trap::uncaught_exception ? "" : "no exception";
      case Kind::assert_uninstantiable:
        return trap_mismatch(instantiate(command.bytes), command.text);
      case Kind::assert_refused:
        return throws<LoadError>([&] { load_module(command.bytes); }) ? "" : "it loads";
      case Kind::assert_unlinkable: {
        const auto module = load_module(command.bytes);
        return throws<Error>([&] { Instance(module, resolver()); }) ? "" : "it links";
      }
    }
    return "unknown command";
  }

  size_t interpreted_functions() const {
    size_t count = 0;
    for (const Instance& instance : instances_) {
      for (uint32_t index = 0; index < instance.module().functions.size(); ++index) {
        count += instance.function(index).body != nullptr;
      }
    }
    return count;
  }

 private:
  template <typename Exception>
  static bool throws(auto action) {
    try {
      action();
      return false;
    } catch (const Exception&) {
      return true;
    }
  }

  ImportResolver resolver() const {
    return [this](const Import& import) -> std::optional<External> {
      const auto found = registered_.find(std::string(import.module));
      if (found == registered_.end()) return std::nullopt;
      for (const Export& entry : found->second->module().exports) {
        if (entry.name == import.name) return found->second->external(entry);
      }
      return std::nullopt;
    };
  }

  Thread& thread_of(Instance& instance) {
    if (threaded_ != &instance) thread_.emplace(instance);
    threaded_ = &instance;
    return *thread_;
  }

  Trap instantiate(const std::vector<uint8_t>& bytes) {
    // A script keeps a hundred memories, which must all fit in a 32-bit address space.
    const InstanceOptions options{.max_memory_pages = 1024,
                                  .guarded = make_tier_ != nullptr,
                                  .explicit_bounds = explicit_bounds_};
    Instance& instance = instances_.emplace_back(load_module(bytes), resolver(), options);
    const Trap trap = instance.initialize();
    if (make_tier_) tiers_.push_back(make_tier_(instance));
    if (trap != Trap::none || !instance.module().start) return trap;
    return thread_of(instance).call(*instance.module().start, {}, {});
  }

  Trap perform(const Action& action, std::vector<Value>& results) {
    Instance& instance = *named_.at(action.module);
    const auto kind = action.gets_global ? ExternalKind::global : ExternalKind::function;
    const uint32_t index = instance.module().find_export(action.field, kind).value();
    if (action.gets_global) {
      results = {thread_of(instance).global(index)};
      return Trap::none;
    }
    results.resize(instance.module().type_of(index).results.size());
    return thread_of(instance).call(index, action.arguments, results);
  }

  const TierMaker& make_tier_;
  bool explicit_bounds_;
  /// All are kept, since a table may hold the functions even of one that failed to start.
  std::deque<Instance> instances_;
  std::vector<std::unique_ptr<NativeTier>> tiers_;
  std::map<std::string, Instance*> named_;
  std::map<std::string, Instance*> registered_;
  std::optional<Thread> thread_;
  const Instance* threaded_ = nullptr;
};

}  // namespace

void run_on_device(std::string_view relative, size_t expected_count, const TierMaker& make_tier) {
  const auto folder = test::data_path(relative);
  if (!folder) GTEST_SKIP() << "FERRY_TEST_DATA has no " << relative;
  size_t passed = 0;
  for (const auto& path : find_scripts(*folder)) {
    const std::string name = path.stem();
    const bool tests_guard = name.ends_with("address") || name == "memory_trap";
    ScriptRunner runner(make_tier, std::getenv("FERRY_BOUNDS") != nullptr && !tests_guard);
    for (const ScriptCommand& command : read_script(path)) {
      std::string failure;
      try {
        failure = runner.run(command);
      } catch (const std::exception& error) {
        failure = error.what();
      }
      if (!failure.empty()) ADD_FAILURE_AT(path.c_str(), static_cast<int>(command.line)) << failure;
      if (failure.empty() && command.kind != Kind::register_module) ++passed;
    }
    if (make_tier) {
      EXPECT_EQ(runner.interpreted_functions(), 0U) << path;
    }
  }
  EXPECT_EQ(passed, expected_count);
}

}  // namespace ferry::spec

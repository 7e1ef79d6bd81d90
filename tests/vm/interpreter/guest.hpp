// A module in the text format, instantiated and ready to call.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "common/wasm/null_guard.hpp"
#include "tests/support/tools.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry {

inline void PrintTo(Trap trap, std::ostream* out) { *out << describe(trap); }

namespace test {

using Imports = std::map<std::string, External, std::less<>>;

struct Guest {
  /// `fields` is what goes inside `(module ...)`. Imports go by name alone. With the comment
  /// `;; null guard` in them, the first 64 KiB of memory are one.
  explicit Guest(const std::string& fields, const Imports& imports = {},
                 const InstanceOptions& options = {}, const ThreadOptions& thread_options = {},
                 const std::function<std::unique_ptr<NativeTier>(Instance&)>& make_tier = nullptr)
      : instance(
            load(fields),
            [&](const Import& import) -> std::optional<External> {
              const auto found = imports.find(import.name);
              return found == imports.end() ? std::nullopt : std::optional(found->second);
            },
            options),
        tier([&] {
          EXPECT_EQ(instance.initialize(), Trap::none);
          return make_tier ? make_tier(instance) : nullptr;
        }()),
        thread(instance, thread_options) {}

  static std::shared_ptr<const Module> load(const std::string& fields) {
    std::vector<uint8_t> bytes = assemble("(module " + fields + ")");
    if (fields.find(";; null guard") != std::string::npos) {
      const std::string content =
          leb128(null_guard_section.size()) + std::string(null_guard_section) + "\1\x10";
      std::ranges::copy('\0' + leb128(content.size()) + content, std::back_inserter(bytes));
    }
    return load_module(std::move(bytes));
  }

  /// Of the function called `$name`.
  uint32_t index(std::string_view name) const {
    for (uint32_t i = 0; i < instance.module().functions.size(); ++i) {
      if (instance.module().functions[i].name == name) return i;
    }
    fail("no function is called {}", name);
  }

  template <typename... Numbers>
  Trap run(std::string_view name, Numbers... arguments) {
    results.assign(instance.module().type_of(index(name)).results.size(), {});
    return thread.call(index(name), std::vector<Value>{Value::of(arguments)...}, results);
  }

  /// The first result, an i32, of a call that must not trap.
  template <typename... Numbers>
  int32_t call(std::string_view name, Numbers... arguments) {
    EXPECT_EQ(run(name, arguments...), Trap::none);
    return results.at(0).as<int32_t>();
  }

  /// The names of the latest trap's frames, innermost first.
  std::string backtrace() const {
    std::string names;
    for (const BacktraceFrame& frame : thread.backtrace().frames) {
      names += (names.empty() ? "" : " ") + frame.instance->module().function_name(frame.function);
    }
    return names;
  }

  Instance instance;
  std::unique_ptr<NativeTier> tier;
  Thread thread;
  std::vector<Value> results;
};

/// A host function without parameters or results.
inline HostFunction host_action(std::function<Trap(Thread&)> action, bool pure = false) {
  return {{},
          [action = std::move(action)](Thread& thread, std::span<const Value>, std::span<Value>) {
            return action(thread);
          },
          pure};
}

}  // namespace test
}  // namespace ferry

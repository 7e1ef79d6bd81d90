// A guest of which chosen functions have native code.
#pragma once

#include "tests/support/native_code.hpp"
#include "tests/vm/interpreter/guest.hpp"

namespace ferry::test {

struct TieredGuest : Guest {
  explicit TieredGuest(const std::string& fields, const Imports& imports = {},
                       InstanceOptions options = {}, const ThreadOptions& thread_options = {})
      : Guest(fields, imports, (options.guarded = true, options), thread_options,
              [&](Instance& made) {
                return std::make_unique<DeviceTier>(made, thread_options.max_call_depth);
              }) {}

  DeviceTier& device_tier() const { return static_cast<DeviceTier&>(*tier); }

  void compile_all() { install(device_tier(), own_functions(instance.module())); }
  void compile(std::initializer_list<std::string_view> names) {
    std::vector<uint32_t> functions;
    for (const std::string_view name : names) functions.push_back(index(name));
    install(device_tier(), functions);
  }
  bool interpreted(std::string_view name) const {
    return device_tier().has_interpreted(index(name));
  }
};

/// Those of the latest trap's frames, but for the innermost `skipped`.
inline std::vector<uint32_t> offsets_of(const Thread& thread, size_t skipped = 0) {
  std::vector<uint32_t> offsets;
  const Backtrace trace = thread.backtrace();
  for (size_t i = skipped; i < trace.frames.size(); ++i) offsets.push_back(trace.frames[i].offset);
  return offsets;
}

}  // namespace ferry::test

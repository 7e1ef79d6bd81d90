// Compiling snippets with `ferry cc`, and looking at what came out.
#pragma once

#include <gmock/gmock.h>

#include <set>

#include "common/base/paths.hpp"
#include "common/protocol/profile/profile.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {

using testing::HasSubstr;

inline Finished run_cc(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), command_path("ferry-cc"));
  return run_process({std::move(arguments)});
}

/// Compiles `text` as the file `name`, without linking.
inline Finished try_compiling(std::string_view name, std::string_view text) {
  return run_cc({"-c", scratch_file(name, text), "-o", scratch_path("unit.o")});
}

inline std::filesystem::path build(std::string_view name, std::string_view text,
                                   const std::vector<std::string>& flags = {}) {
  return compile(scratch_file(name, text), flags);
}

/// What a module that must succeed prints.
inline std::string output_of_module(const std::filesystem::path& module,
                                    std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), "run");
  flags.push_back(module);
  const Finished finished = run_ferry(std::move(flags));
  EXPECT_EQ(finished.status, 0) << finished.err;
  return finished.out;
}

/// The names that `path` imports from modules whose names start with `prefix`.
inline std::set<std::string> imports_of(const std::filesystem::path& path,
                                        std::string_view prefix) {
  const auto module = load_module(read_file(path));
  std::set<std::string> names;
  for (const Import& import : module->imports) {
    if (import.module.starts_with(prefix)) names.emplace(import.name);
  }
  return names;
}

inline Profile profile_of(const std::filesystem::path& path) {
  return embedded_profile(*load_module(read_file(path))).value();
}

}  // namespace ferry::test

// Modules and commands for tests. A tool that fails throws Error with what it printed.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/process.hpp"

namespace ferry::test {

/// A file of the checkout, such as "tests/programs/tree.c".
std::filesystem::path source_path(std::string_view relative);

/// A folder under FERRY_TEST_DATA. Without one, the test should skip.
std::optional<std::filesystem::path> data_path(std::string_view relative);

/// A path that nothing uses yet, ending in `name`, and removed when the test program exits.
std::filesystem::path scratch_path(std::string_view name);

/// A scratch file that holds `content`.
std::filesystem::path scratch_file(std::string_view name, std::string_view content);

/// Runs a command that must succeed, and returns its standard output.
std::string output_of(std::vector<std::string> arguments);

/// Assembles WebAssembly text, keeping its names and without validating it. A try_table needs at
/// least one clause, with numbers below 128 for its tag and label.
std::vector<uint8_t> assemble(std::string_view text);

/// A number as the binary format writes it.
std::string leb128(size_t number);

/// Runs the built `ferry` command.
Finished run_ferry(std::vector<std::string> arguments, const std::string& input = {});

/// Builds a module with `ferry cc -O2`, and returns its path.
std::filesystem::path compile(const std::filesystem::path& source,
                              const std::vector<std::string>& flags = {});

/// What gcc's build of `source` prints.
std::string native_output(const std::filesystem::path& source,
                          const std::vector<std::string>& arguments = {});

}  // namespace ferry::test

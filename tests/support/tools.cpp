#include "tests/support/tools.hpp"

#include <atomic>
#include <cstdlib>

#include "common/base/error.hpp"
#include "common/base/paths.hpp"

namespace ferry::test {

std::filesystem::path source_path(std::string_view relative) {
  return std::filesystem::path(FERRY_SOURCE_DIR) / relative;
}

std::optional<std::filesystem::path> data_path(std::string_view relative) {
  const char* root = std::getenv("FERRY_TEST_DATA");
  if (root == nullptr) return std::nullopt;
  std::filesystem::path path = std::filesystem::path(root) / relative;
  return std::filesystem::exists(path) ? std::optional(path) : std::nullopt;
}

std::filesystem::path scratch_path(std::string_view name) {
  static const TemporaryFolder root;
  static std::atomic<int> count = 0;
  const std::filesystem::path folder = root / std::to_string(count++);
  std::filesystem::create_directory(folder);
  return folder / name;
}

std::filesystem::path scratch_file(std::string_view name, std::string_view content) {
  std::filesystem::path path = scratch_path(name);
  write_file(path, content);
  return path;
}

std::string output_of(std::vector<std::string> arguments) {
  const std::string program = arguments[0];
  const Finished finished = run_process({std::move(arguments)});
  if (finished.status != 0) fail("{} exited with {}:\n{}", program, finished.status, finished.err);
  return finished.out;
}

std::string leb128(size_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

Finished run_ferry(std::vector<std::string> arguments, const std::string& input) {
  arguments.insert(arguments.begin(), command_path("ferry"));
  return run_process({std::move(arguments), {"FERRY_SERVER="}}, std::chrono::minutes(5), input);
}

std::filesystem::path compile(const std::filesystem::path& source,
                              const std::vector<std::string>& flags) {
  std::filesystem::path module = scratch_path(source.stem().native() + ".wasm");
  std::vector<std::string> arguments{command_path("ferry-cc"), "-O2", source, "-o", module};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  output_of(std::move(arguments));
  return module;
}

std::string native_output(const std::filesystem::path& source,
                          const std::vector<std::string>& arguments) {
  const std::filesystem::path program = scratch_path("native");
  output_of({source.extension() == ".c" ? "gcc" : "g++", "-O2", "-ffp-contract=off", "-fopenmp",
             source, "-o", program, "-lm"});
  std::vector<std::string> command{program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return output_of(std::move(command));
}

}  // namespace ferry::test

// Clang removes its old output when it fails, and writes dependencies in place. So it is given
// names in a temporary folder, and what it leaves there is copied.
#include "compiler/driver/outputs.hpp"

#include <algorithm>

#include "common/base/file.hpp"
#include "compiler/driver/toolchain.hpp"

namespace ferry::cc {
namespace {

namespace fs = std::filesystem;

/// Some flags, such as -###, make clang write nothing.
void deliver(const fs::path& draft, const fs::path& destination) {
  if (fs::exists(draft)) write_file(destination, read_text(draft));
}

bool names_make_target(const CommandLine& line) {
  return std::ranges::any_of(line.compile, [](const std::string& flag) {
    return flag.starts_with("-MT") || flag.starts_with("-MQ");
  });
}

/// Where clang would write without -o. `-` is standard output.
fs::path default_output(const CommandLine& line, const Source& source) {
  if (line.has_flag({"-E", "-M", "-MM"})) return "-";
  fs::path path = source.path;
  const bool is_header = source.language.empty()
                             ? path.extension() == ".h" || path.extension() == ".hpp"
                             : source.language.ends_with("-header");
  if (is_header) return path += ".pch";
  const bool is_text = line.has_flag({"-S"});
  return path.filename().replace_extension(line.has_flag({"-emit-llvm"}) ? (is_text ? "ll" : "bc")
                                                                         : (is_text ? "s" : "o"));
}

}  // namespace

void compile_for(const fs::path& product, const CommandLine& line, const Source& source,
                 Arguments extra) {
  fs::path dependencies = line.dependency_file;
  if (line.has_flag({"-MD", "-MMD"})) {
    const fs::path target =
        product != "-" ? product : fs::path(source.path).filename().replace_extension("o");
    if (dependencies.empty()) dependencies = fs::path(target).replace_extension("d");
    if (!names_make_target(line)) extra.push_back("-MQ" + target.native());
  }
  const TemporaryFolder folder;
  const fs::path draft = folder / "dependencies";
  if (!dependencies.empty()) extra.push_back("-MF" + (dependencies == "-" ? "-" : draft.native()));
  compile(line, source, extra);
  deliver(draft, dependencies);
}

void compile_to_output(const CommandLine& line, const Source& source) {
  const fs::path output =
      line.output.empty() ? default_output(line, source) : fs::path(line.output);
  const TemporaryFolder folder;
  const fs::path draft = folder / "output";
  compile_for(output, line, source, {"-o", output == "-" ? output : draft});
  deliver(draft, output);
}

}  // namespace ferry::cc

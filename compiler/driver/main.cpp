// `ferry cc`: compiles C and C++ to a module that carries its profile.
#include <fmt/core.h>

#include "common/base/file.hpp"
#include "common/base/usage.hpp"
#include "compiler/driver/outputs.hpp"
#include "compiler/driver/prototypes.hpp"
#include "compiler/driver/shared_libraries.hpp"
#include "compiler/driver/toolchain.hpp"
#include "profiler/profiler.hpp"

namespace ferry::cc {
namespace {

constexpr std::string_view usage = R"(Usage: ferry cc [clang flags] SOURCES... -o APP.wasm

Compiles C and C++, by suffix, to a WebAssembly module that carries its profile.
Objects (-c) and libraries work as with any C compiler, but are all linked statically.

  -O2 and -fopenmp are the defaults; -fno-openmp ignores OpenMP's directives.
  -g                        keep DWARF in the module
  -mexec-model=reactor      a module without main, for --invoke or embedding
  -Wl,-z,stack-size=BYTES   the C stack: 8 MiB by default, or 32 MiB with parallel regions

Examples:
  ferry cc app.c -o app.wasm
  make CC="ferry cc" AR=llvm-ar-22
)";

void compile_only(const CommandLine& line) {
  if (line.sources.empty()) {
    // Such as --version. Clang says what is wrong with anything else.
    Arguments arguments = line.compile;
    if (line.asks_linker) arguments.emplace_back("-nostdlib");
    arguments.insert(arguments.end(), line.link.begin(), line.link.end());
    if (!line.output.empty()) arguments.insert(arguments.end(), {"-o", line.output});
    if (!line.dependency_file.empty()) arguments.push_back("-MF" + line.dependency_file);
    return run_clang(arguments);
  }
  if (line.sources.size() > 1 && !line.output.empty()) {
    fail("-o names one file, but each of the {} sources makes its own", line.sources.size());
  }
  for (const Source& source : line.sources) compile_to_output(line, source);
}

std::vector<uint8_t> link_product(const CommandLine& line, const Arguments& inputs,
                                  const TemporaryFolder& folder) {
  const std::filesystem::path draft = folder / "linked.wasm";
  Arguments resolved = with_shared_libraries(inputs);
  if (line.product == Product::module) {
    return embed_profile(link_with_adapters(resolved, draft), line.debug);
  }
  if (line.product == Product::shared_library) {
    make_shared_library(resolved, draft);
  } else {
    resolved.insert(resolved.end(), {"-nostdlib", "-Wl,-r", "-o", draft});
    run_clang(resolved);
  }
  return read_file(draft);
}

void build(const CommandLine& line) {
  const std::filesystem::path output = line.output.empty() ? default_product : line.output;
  const TemporaryFolder folder;
  Arguments inputs = line.link;
  for (const Source& source : line.sources) {
    if (std::error_code missing; std::filesystem::equivalent(source.path, output, missing)) {
      fail("the output would overwrite the source {}", source.path);
    }
    // The linker's messages name the object, so it is named after its source.
    inputs[source.position] =
        folder / fmt::format("{}-{}.o", source.position,
                             std::filesystem::path(source.path).filename().native());
    compile_for(output, line, source, {"-c", "-o", inputs[source.position]});
  }
  write_file(output, as_text(link_product(line, inputs, folder)));
}

int run(const Arguments& arguments) {
  if (arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h")) {
    fmt::print("{}", usage);
    return 0;
  }
  CommandLine line;
  try {
    line = parse_command_line(arguments);
    if (line.links && !line.has_inputs) fail("no input files; see `ferry cc --help`");
  } catch (const Error& error) {
    throw cli::UsageError(error.what());
  }
  line.links ? build(line) : compile_only(line);
  // Build systems take the first line for the compiler's name, so clang's comes before ours.
  if (arguments == Arguments{"--version"}) fmt::print("{}\n", cli::version_line);
  return 0;
}

}  // namespace
}  // namespace ferry::cc

int main(int argc, char** argv) try {
  return ferry::cc::run({argv + 1, argv + argc});
} catch (const ferry::cc::ToolFailure& failure) {
  return failure.status;
} catch (const std::exception& error) {
  return ferry::cli::report_failure("ferry cc", error);
}

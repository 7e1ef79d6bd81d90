// Links once for the plainest case, sees what the program turned out to use, and if need be links
// again. So a program pays for locks, many stacks, wiped memory or a slower printf only if it has a
// use for them.
#include "compiler/driver/link.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

#include "common/base/file.hpp"
#include "common/base/paths.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/openmp_abi.hpp"
#include "compiler/driver/thread_errno.hpp"
#include "compiler/driver/toolchain.hpp"
#include "compiler/pass/private_names.hpp"
#include "profiler/program/facts.hpp"
#include "profiler/program/symbol_table.hpp"

namespace ferry::cc {
namespace {

/// As much as a Linux program expects. The threads of a team divide theirs between them.
constexpr uint32_t serial_stack = 8 << 20;
constexpr uint32_t parallel_stack = 32 << 20;

constexpr std::string_view locked_functions[] = {
#define FERRY_LOCKED(lock, result, name, parameters, arguments) #name,
#define FERRY_LOCKED_VOID(lock, name, parameters, arguments) #name,
#include "compiler/guest/locked_functions.def"
#undef FERRY_LOCKED
#undef FERRY_LOCKED_VOID
    "__cxa_guard_acquire", "__cxa_guard_release",
    // See weak_pointers.c.
    "_ZNSt3__219__shared_weak_count4lockEv", "_ZNSt3__219__shared_weak_count14__release_weakEv"};

/// See private_streams.c.
constexpr std::string_view private_stream_functions[] = {
#define FERRY_OPENER(name, parameters, arguments) #name,
#include "compiler/guest/stream_openers.def"
#undef FERRY_OPENER
    "fclose", "setvbuf"};

struct Needs {
  bool threads = false;
  bool private_memory = false;
  bool long_double_formats = false;

  bool operator==(const Needs&) const = default;
};

/// Whether `text` has a conversion such as `%.3Lf`.
bool has_long_double_format(std::string_view text) {
  for (size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%', at)) {
    at = text.find_first_not_of("-+ #.*0123456789", at + 1);
    if (at >= text.size() - 1) return false;
    if (text[at] == 'L' && std::string_view("aAeEfFgG").find(text[at + 1]) != text.npos)
      return true;
  }
  return false;
}

Needs needs_of(const Module& module) {
  const auto starts_team = [](const Import& import) {
    const auto id = omp::find_import(import.module, import.name);
    return id == omp::Import::parallel || id == omp::Import::parallel_for;
  };
  const auto keeps_private = [](const Import& import) {
    return import.module == "ferry.v1" && import.name == "keep_private";
  };
  // The C library's default printf aborts on a long double, and its strtold likewise.
  const auto formats_long_double = [](const DataSegment& segment) {
    return has_long_double_format(as_text(segment.bytes));
  };
  const auto parses_long_double = [](const Function& function) {
    return function.name == "strtold";
  };
  return {std::ranges::any_of(module.imports, starts_team),
          std::ranges::any_of(module.imports, keeps_private),
          std::ranges::any_of(module.data, formats_long_double) ||
              std::ranges::any_of(module.functions, parses_long_double)};
}

/// A variable that one file declares private must be so in the file that defines it.
void check_private_declarations(const Module& module) {
  const auto symbols = profiler::read_symbol_table(module).data;
  std::optional<Facts> facts;
  for (const auto& note : symbols) {
    if (!note.name.starts_with(declared_private_prefix)) continue;
    const auto symbol = std::ranges::find(symbols, note.name.substr(declared_private_prefix.size()),
                                          &profiler::SymbolTable::Data::name);
    if (symbol == symbols.end()) continue;
    if (!facts) facts = read_facts(module);
    const Variable* variable = facts->variable_at(symbol->address);
    if (variable != nullptr && !variable->is_private) {
      fail(
          "'{}' is declared FERRY_PRIVATE, but is defined without the macro; mark its definition "
          "too",
          variable->name);
    }
  }
}

bool has_c_library(const Arguments& inputs) {
  const auto has = [&](std::string_view flag) { return std::ranges::count(inputs, flag) != 0; };
  return has("-lc") || !(has("-nostdlib") || has("-nodefaultlibs") || has("-nolibc"));
}

std::vector<uint8_t> link_for(Needs needs, const Arguments& inputs,
                              const std::filesystem::path& output) {
  // With the stack first, overflowing it traps instead of overwriting variables.
  Arguments arguments{
      "-o", output, "-Wl,--emit-relocs,--stack-first",
      fmt::format("-Wl,-z,stack-size={}", needs.threads ? parallel_stack : serial_stack)};
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  // See start_strings.c.
  arguments.emplace_back("-Wl,--wrap=__wasi_args_get,--wrap=__wasi_environ_get");
  if (needs.private_memory && has_c_library(inputs)) {
    arguments.insert(
        arguments.end(),
        {"-Wl,--whole-archive", private_path("guest/libferry-private.a"),
         "-Wl,--no-whole-archive,--wrap=free,--wrap=realloc,--wrap=ferry_keep_private"});
    // The linker does not look for a function that only its wrapper calls.
    for (const std::string_view name : private_stream_functions) {
      arguments.push_back(fmt::format("-Wl,--wrap={0},--undefined={0}", name));
    }
  }
  if (needs.threads) {
    arguments.emplace_back("-Wl,--undefined=__ferry_errno");
    for (const std::string_view name : locked_functions) {
      arguments.push_back(fmt::format("-Wl,--wrap={}", name));
    }
  }
  if (needs.long_double_formats) arguments.emplace_back("-lc-printscan-long-double");
  arguments.insert(
      arguments.end(),
      {"-L" + private_path("guest").native(), needs.threads ? "-lferry-parallel" : "-lferry-serial",
       "-lferry", "-lc++", "-lc++abi", "-lwasi-emulated-getpid", "-lwasi-emulated-mman",
       "-lwasi-emulated-process-clocks", "-lwasi-emulated-signal"});
  run_clang(arguments);
  return read_file(output);
}

}  // namespace

std::vector<uint8_t> link(const Arguments& inputs, const std::filesystem::path& scratch) {
  const auto plain = load_module(link_for({}, inputs, scratch));
  check_private_declarations(*plain);
  const Needs needs = needs_of(*plain);
  if (needs == Needs{}) return plain->bytes;
  std::vector<uint8_t> bytes = link_for(needs, inputs, scratch);
  return needs.threads ? with_errno_for_each_thread(*load_module(std::move(bytes))) : bytes;
}

}  // namespace ferry::cc

// Runs the C compiler under limits, and names and finds the libraries that it makes.
#include "translator/code_cache.hpp"

#include <fmt/format.h>

#include <fstream>

#include "common/base/cache_folder.hpp"
#include "common/base/file.hpp"
#include "common/base/lifeline.hpp"
#include "common/base/sha256.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr size_t longest_complaint = 400;
constexpr rlim_t largest_file = 1 << 30;

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create {}: {}", folder.native(), error.message());
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

std::string ask_version(const std::string& program) {
  const Finished finished = run_process({{program, "--version"}}, std::chrono::seconds(60));
  if (finished.status != 0 || finished.out.empty()) {
    fail("{} does not work as a C compiler; name clang or gcc with --cc", program);
  }
  return first_line(finished.out);
}

/// What -march=native depends on.
std::string describe_processor() {
  std::string description;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    for (const char* key : {"model", "cpu family", "flags", "Features", "CPU part"}) {
      if (line.starts_with(key)) description += line;
    }
  }
  return description;
}

std::vector<std::string> compiler_command(const CompilerOptions& compiler, bool is_clang) {
  std::vector<std::string> command = {compiler.program, fmt::format("-O{}", compiler.optimization)};
  const auto add = [&](std::initializer_list<const char*> flags) {
    command.insert(command.end(), flags.begin(), flags.end());
  };
  add({"-march=native", "-std=gnu11", "-w", "-pipe", "-nostdinc"});
  add({"-shared", "-fPIC", "-fvisibility=hidden", "-nostdlib"});
  // What WebAssembly promises: each rounding, any aliasing, loops that never end.
  add({"-ffp-contract=off", "-fno-strict-aliasing", "-fno-finite-loops"});
  // What it cannot observe.
  add({"-fno-math-errno", "-fno-trapping-math"});
  // A frame must not step over the guard page, and holds nothing that a guest can overrun.
  add({"-fstack-clash-protection", "-fno-stack-protector", "-fcf-protection=none"});
  // See c_prelude.h for the first. All arrays may overlap, which takes many checks. Loop nests that
  // are inlined into one large function get too few registers.
  if (!is_clang) {
    add({"-fwrapv", "--param=vect-max-version-for-alias-checks=40",
         "-fno-inline-functions-called-once"});
  }
#ifdef __x86_64__
  if (is_clang) add({"-mno-gather"});
#endif
  return command;
}

}  // namespace

CodeCache::CodeCache(fs::path folder, CompilerOptions compiler, DamageReport report)
    : folder_(fs::absolute(folder)),
      compiler_(std::move(compiler)),
      report_(report),
      compiler_name_(ask_version(compiler_.program)),
      command_(compiler_command(compiler_, compiler_name_.find("clang") != std::string::npos)),
      identity_(fmt::format("checked\n{}\n{}\n{}\n", compiler_name_, fmt::join(command_, " "),
                            describe_processor())) {
  make_folder(folder_);
}

fs::path CodeCache::path_for(const std::string& source, std::string_view owner) const {
  return folder_ / owned_name(owner, sha256(identity_ + source) + ".so");
}

std::optional<std::string> CodeCache::read(const fs::path& library) const {
  mark_used(library);
  return read_checked(library, report_);
}

std::optional<fs::path> CodeCache::find_source(const std::string& source,
                                               std::string_view owner) const {
  fs::path library = path_for(source, owner);
  return read(library) ? std::optional(std::move(library)) : std::nullopt;
}

fs::path CodeCache::compile_source(const std::string& source, std::string_view owner,
                                   const std::stop_token& stop) {
  fs::path library = path_for(source, owner);
  {
    std::unique_lock lock(mutex_);
    if (!finished_.wait(lock, stop, [&] { return !compiling_.contains(library); })) {
      fail("it was stopped for other work");
    }
    compiling_.insert(library);
  }
  const auto release = [this](const fs::path* path) {
    const std::lock_guard lock(mutex_);
    compiling_.erase(*path);
    finished_.notify_all();
  };
  const std::unique_ptr<const fs::path, decltype(release)> claim(&library, release);
  if (read(library)) return {*claim};
  trim_cache(folder_, ".so", compiler_.disk_limit);
  const std::optional<std::string> code = run_compiler(source, compiler_.time_limit, stop);
  if (!code) fail("{} needed more than {} s", compiler_.program, compiler_.time_limit.count());
  write_checked(library, *code);
  return {*claim};
}

std::optional<std::string> CodeCache::run_compiler(const std::string& source,
                                                   std::chrono::seconds time_limit,
                                                   const std::stop_token& stop) const {
  make_folder(folder_);
  const TemporaryFolder work(folder_);
  Command command{.arguments = command_,
                  .environment = {"TMPDIR=" + work.path().native()},
                  .limits = {{RLIMIT_AS, compiler_.memory_limit},
                             {RLIMIT_CPU, time_limit.count() + 1},
                             {RLIMIT_FSIZE, largest_file},
                             {RLIMIT_CORE, 0}}};
  command.arguments.insert(command.arguments.end(),
                           {"-xc", "-", "-lgcc", "-o", work / "library.so"});
  if (!compiler_.launcher.empty()) {
    command.arguments.insert(command.arguments.begin(), {compiler_.launcher, work.path()});
  }
  const Finished finished = run_with_lifeline(std::move(command), time_limit, source, stop);
  if (finished.timed_out) return std::nullopt;
  if (finished.status != 0) {
    fail("{} failed with status {}, given {} MiB of memory: {}", compiler_.program, finished.status,
         compiler_.memory_limit >> 20, printable(finished.err.substr(0, longest_complaint)));
  }
  return read_text(work / "library.so");
}

}  // namespace ferry

#include "server/gateway/compile/toolchain.hpp"

#include <elf.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/cache_folder.hpp"
#include "common/base/paths.hpp"
#include "server/gateway/log.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using namespace std::literals;

/// `(module (func))`
constexpr std::string_view trial_module =
    "\0asm\1\0\0\0"
    "\1\4\1\x60\0\0"
    "\3\2\1\0"
    "\x0a\4\1\2\0\x0b"sv;
/// A compiler that needs longer is slow, which does not show that it is broken.
constexpr std::chrono::seconds trial_time{2};

CompilerOptions confined(CompilerOptions compiler) {
  compiler.launcher = private_path("ferry-confine");
  return compiler;
}

/// It differs for every build. After an upgrade, units whose source is the same are still found.
std::string describe_translator(const std::string& program) {
  struct stat status{};
  if (::stat(program.c_str(), &status) != 0) fail_errno(program);
  return fmt::format("\n{} {} {}\n", FERRY_VERSION, status.st_size, status.st_mtime);
}

void require_executable(const fs::path& folder) {
  struct statvfs mount{};
  if (::statvfs(folder.c_str(), &mount) != 0) fail_errno(folder.native());
  if ((mount.f_flag & ST_NOEXEC) != 0) {
    fail(
        "{} is on a file system that is mounted noexec, so compiled code may not be run from it; "
        "give --state or FERRY_STATE a folder on another",
        folder.native());
  }
}

/// A success is noted in the state, so that a start with the same compiler does not wait again.
void try_compiler(const Toolchain& toolchain, const ServerOptions& options) try {
  const fs::path note = options.state / "compiler.tried";
  const std::string tried = fmt::format("{}\n{}\n{}", FERRY_VERSION, options.compiler.memory_limit,
                                        toolchain.cache.compiler().identity());
  if (read_checked(note) == tried) return;
  const UnitSource source = toolchain.analysis.translate(as_bytes(trial_module), {{0}});
  const std::optional<std::string> library =
      toolchain.cache.compiler().run(source, toolchain.cache.folder(), trial_time);
  if (!library) return;
  if (!library->starts_with(ELFMAG)) fail("{} made no shared library", options.compiler.program);
  write_checked(note, tried);
} catch (const Error& error) {
  fail("cannot compile even an empty function: {}; check --cc, --compile-memory and --state",
       error.what());
}

}  // namespace

Toolchain::Toolchain(const ServerOptions& options)
    : analysis(options.analysis()),
      cache(options.state / "code", confined(options.compiler), options.code_cache_bytes,
            log_damage),
      index_folder(options.state / "units"),
      identity(cache.compiler().identity() + describe_translator(analysis.program)),
      queue(options.limits.compiles) {
  require_executable(options.state / "code");
  trim_cache(options.state / "code", ".so", options.code_cache_bytes);
  try_compiler(*this, options);
}

void log_damage(const fs::path& file) {
  if (const LogFields fields{{"file", file}}; may_log_more()) spdlog::warn("damaged file removed");
}

}  // namespace ferry

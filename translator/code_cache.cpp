// Names and finds the units that the C compiler makes.
#include "translator/code_cache.hpp"

#include <fmt/format.h>

#include "common/base/cache_folder.hpp"
#include "common/base/sha256.hpp"

namespace ferry {
namespace {

void make_code_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot create {}: {}", folder.native(), error.message());
}

}  // namespace

CodeCache::CodeCache(const std::filesystem::path& folder, CompilerOptions compiler,
                     uint64_t disk_limit, DamageReport report)
    : folder_(std::filesystem::absolute(folder)),
      compiler_(std::move(compiler), server_target),
      disk_limit_(disk_limit),
      report_(report) {
  make_code_folder(folder_);
}

std::optional<std::string> CodeCache::read(const std::string& name) const {
  mark_used(folder_ / name);
  return read_checked(folder_ / name, report_);
}

bool CodeCache::has(const std::string& name) const {
  std::error_code gone;
  return std::filesystem::exists(folder_ / name, gone);
}

std::string CodeCache::compile(const UnitSource& source, std::string_view owner,
                               const std::stop_token& stop) const {
  const std::string digest = sha256(fmt::format("{}\n{}\n{}", compiler_.identity(),
                                                static_cast<int>(source.effort), source.text));
  std::string name = owned_name(owner, digest + ".so");
  if (read(name)) return name;
  make_code_folder(folder_);
  trim_cache(folder_, ".so", disk_limit_);
  write_checked(folder_ / name, run_compiler(source, stop));
  return name;
}

std::string CodeCache::run_compiler(const UnitSource& source, const std::stop_token& stop) const
    try {
  const CompilerOptions& options = compiler_.options();
  std::optional<std::string> unit = compiler_.run(source, folder_, options.time_limit, stop);
  if (!unit) fail("{} needed more than {} s", options.program, options.time_limit.count());
  return std::move(*unit);
} catch (const Error& error) {
  if (stop.stop_requested()) throw;
  throw CompilerFailure(error.what());
}

}  // namespace ferry

#include "server/gateway/compile/program_store.hpp"

#include <spdlog/spdlog.h>

#include "common/base/cache_folder.hpp"
#include "common/base/file.hpp"
#include "common/base/sha256.hpp"
#include "common/protocol/wire.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t max_loaded_bytes = 512 << 20;
/// A program in memory counts as at least this large, which bounds their number to 1,024.
constexpr uint64_t least_loaded_bytes = 512 << 10;
/// A summary takes one block of the disk, so this is room for 4,096.
constexpr uint64_t max_summary_bytes = 16 << 20;
/// Of the token's hash. Nobody chooses a token, so two never have the same.
constexpr size_t owner_digits = 16;

/// Trims the file's folder afterwards.
void store(const fs::path& file, std::string_view content,
           void (*write)(const fs::path&, std::string_view), uint64_t max_folder_bytes) try {
  fs::create_directories(file.parent_path());
  write(file, content);
  trim_cache(file.parent_path(), file.extension().native(), max_folder_bytes);
} catch (const std::runtime_error& error) {
  spdlog::warn("cannot store a module: {}", error.what());
}

/// A module's name is its checksum.
std::optional<std::vector<uint8_t>> read_module(const fs::path& file, const std::string& digest) {
  std::error_code gone;
  try {
    if (fs::is_regular_file(file, gone)) {
      std::vector<uint8_t> bytes = read_file(file, wire::max_module_bytes);
      if (sha256(as_text(bytes)) == digest) return bytes;
    }
  } catch (const Error&) {
    // A file that cannot be read is damaged too.
  }
  if (fs::remove_all(file, gone) != 0) log_damage(file);
  return std::nullopt;
}

}  // namespace

ProgramName program_name(const Token& token, const std::string& digest) {
  return {token.sha256.substr(0, owner_digits), digest};
}

ProgramStore::ProgramStore(const ServerOptions& options)
    : modules_(options.state / "modules"),
      summaries_(options.state / "summaries"),
      max_disk_bytes_(options.limits.module_cache_bytes),
      analysis_(options.analysis()) {
  fs::create_directories(modules_);
  trim_cache(modules_, ".wasm", max_disk_bytes_);
}

fs::path ProgramStore::module_file(const ProgramName& name) const {
  return modules_ / owned_name(name.owner, name.digest + ".wasm");
}

std::shared_ptr<ServedProgram> ProgramStore::loaded(const ProgramName& name) {
  mark_used(module_file(name));
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(programs_, name, &ServedProgram::name);
  if (found == programs_.end()) return nullptr;
  std::rotate(found, found + 1, programs_.end());
  return programs_.back();
}

std::shared_ptr<ServedProgram> ProgramStore::load(const ProgramName& name) try {
  std::optional<std::vector<uint8_t>> bytes = read_module(module_file(name), name.digest);
  if (!bytes) return nullptr;
  const sandbox::ModuleSummary summary = summarise(name, *bytes);
  return keep(std::make_shared<ServedProgram>(name, std::move(*bytes), summary));
} catch (const Error&) {
  // The reason is only for a device that proves that it has the module, by sending it.
  return nullptr;
}

std::shared_ptr<ServedProgram> ProgramStore::add(const ProgramName& name,
                                                 std::vector<uint8_t> bytes) {
  if (sha256(as_text(bytes)) != name.digest) {
    fail("the module does not have the digest that was given");
  }
  const sandbox::ModuleSummary summary = summarise(name, bytes);
  store(module_file(name), as_text(bytes), replace_file, max_disk_bytes_);
  return keep(std::make_shared<ServedProgram>(name, std::move(bytes), summary));
}

/// Validates the module in the sandbox, unless that has been done before. Throws Error.
sandbox::ModuleSummary ProgramStore::summarise(const ProgramName& name,
                                               std::span<const uint8_t> bytes) const {
  const fs::path file = summaries_ / owned_name(name.owner, name.digest + ".summary");
  mark_used(file);
  if (const auto text = read_checked(file, log_damage)) {
    if (const auto summary = sandbox::ModuleSummary::parse(*text)) return *summary;
  }
  const sandbox::ModuleSummary summary = analysis_.validate(bytes);
  store(file, summary.text(), write_checked, max_summary_bytes);
  return summary;
}

std::shared_ptr<ServedProgram> ProgramStore::keep(std::shared_ptr<ServedProgram> program) {
  const std::lock_guard lock(mutex_);
  const auto rival = std::ranges::find(programs_, program->name(), &ServedProgram::name);
  if (rival != programs_.end()) return *rival;
  programs_.push_back(program);
  std::vector<CacheEntry> entries;
  for (const auto& held : programs_) {
    entries.push_back({held->name().owner, std::max(held->held_bytes(), least_loaded_bytes)});
  }
  for (const size_t i : choose_evictions(entries, max_loaded_bytes)) programs_[i].reset();
  std::erase(programs_, nullptr);
  return program;
}

}  // namespace ferry

#include "server/net/program_store.hpp"

#include <spdlog/spdlog.h>

#include "server/cache_folder.hpp"
#include "vm/offload/wire.hpp"
#include "vm/support/file.hpp"
#include "vm/support/sha256.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<const Module> checked_module(const std::string& digest,
                                             std::vector<uint8_t> bytes) {
  if (sha256(as_text(bytes)) != digest) fail("the module does not have the digest that was given");
  auto module = load_module(std::move(bytes));
  if (const char* obstacle = wire::obstacle(*module)) fail("{}", obstacle);
  return module;
}

}  // namespace

ProgramStore::ProgramStore(fs::path folder, uint64_t max_disk_bytes)
    : folder_(std::move(folder)), max_disk_bytes_(max_disk_bytes) {
  fs::create_directories(folder_);
  trim_disk();
}

std::shared_ptr<ServedProgram> ProgramStore::loaded(const std::string& digest) {
  const fs::path path = path_of(digest);
  mark_used(path);
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(programs_, path, &ServedProgram::path);
  if (found == programs_.end()) return nullptr;
  programs_.splice(programs_.begin(), programs_, found);
  return *found;
}

std::shared_ptr<ServedProgram> ProgramStore::load(const std::string& digest) try {
  const fs::path path = path_of(digest);
  return keep(std::make_shared<ServedProgram>(
      checked_module(digest, read_file(path, wire::max_module_bytes)), path));
} catch (const Error&) {
  return nullptr;
}

std::shared_ptr<ServedProgram> ProgramStore::add(const std::string& digest,
                                                 std::vector<uint8_t> bytes) {
  const auto module = checked_module(digest, std::move(bytes));
  try {
    fs::create_directories(folder_);
    replace_file(path_of(digest), as_text(module->bytes));
    trim_disk();
  } catch (const std::runtime_error& error) {
    spdlog::warn("cannot store a module: {}", error.what());
  }
  return keep(std::make_shared<ServedProgram>(module, path_of(digest)));
}

std::shared_ptr<ServedProgram> ProgramStore::keep(std::shared_ptr<ServedProgram> program) {
  const std::lock_guard lock(mutex_);
  const auto rival = std::ranges::find(programs_, program->path(), &ServedProgram::path);
  if (rival != programs_.end()) return *rival;
  programs_.push_front(program);
  uint64_t bytes = 0;
  size_t count = 0;
  programs_.remove_if([&](const std::shared_ptr<ServedProgram>& other) {
    bytes += other->module().bytes.size();
    return ++count > max_loaded || bytes > max_loaded_bytes;
  });
  return program;
}

void ProgramStore::trim_disk() const { trim_cache(folder_, ".wasm", max_disk_bytes_); }

}  // namespace ferry

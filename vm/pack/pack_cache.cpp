#include "vm/pack/pack_cache.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/cache_folder.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// Trimming removes files, so it keeps to a folder that holds nothing of the user's.
constexpr const char* packs_folder = "native";
constexpr const char* pack_extension = ".pack";
constexpr const char* note_extension = ".heat";
constexpr uint64_t max_note_bytes = 8 << 20;
/// A process that has the claim and adds nothing for so long may be stopped or starved.
constexpr std::chrono::seconds claim_patience{20};
/// Using a pack is recorded only so often, which spares an SD card.
constexpr time_t mark_used_seconds = time_t{24} * 60 * 60;

struct stat private_status(const Descriptor& file, const fs::path& path) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) fail_errno(path.native());
  if (status.st_uid != ::geteuid()) fail("{} belongs to another user", path.native());
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail("others can write to {}; run `chmod go-w` on it", path.native());
  }
  return status;
}

void make_private_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0700) == 0 || errno != ENOENT || !folder.has_relative_path()) return;
  make_private_folder(folder.parent_path());
  ::mkdir(folder.c_str(), 0700);
}

/// Gives none if it is missing and need not be made.
Descriptor open_private_folder(const fs::path& folder, bool make) {
  if (make) make_private_folder(folder);
  const int cause = errno;
  Descriptor file(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!file && errno == ENOENT && !make) return file;
  if (!file) fail_errno(folder.native(), errno == ENOENT ? cause : errno);
  private_status(file, folder);
  return file;
}

Descriptor open_packs_folder(const fs::path& cache, bool make) {
  if (cache.empty()) fail("there is no home folder, and FERRY_CACHE is not set");
  return open_private_folder(cache, make) ? open_private_folder(cache / packs_folder, make)
                                          : Descriptor();
}

/// Gives none if it is missing and `flags` lack O_CREAT.
Descriptor open_private_file(const fs::path& cache, const fs::path& path, int flags) {
  const bool make = (flags & O_CREAT) != 0;
  const Descriptor folder = open_packs_folder(cache, make);
  if (!folder) return {};
  Descriptor file(::openat(folder.get(), path.filename().c_str(),
                           flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  if (!file && errno == ENOENT && !make) return file;
  if (!file) fail_errno(path.native());
  if (!S_ISREG(private_status(file, path).st_mode)) fail("{} is not a file", path.native());
  return file;
}

/// Fewer bytes at the file's end, or if the disk fails.
std::string read_part(const Descriptor& file, uint64_t start, uint64_t size) {
  std::string bytes(static_cast<size_t>(size), '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(
      ::pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(start)));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

void write_at_once(const Descriptor& file, std::string_view bytes, const fs::path& path) {
  const ssize_t count = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
  if (count != std::ssize(bytes)) fail_errno(path.native(), count < 0 ? errno : ENOSPC);
}

}  // namespace

fs::path PackCache::default_folder() {
  if (fs::path named = environment_value("FERRY_CACHE"); !named.empty()) return named;
  if (const fs::path caches = environment_value("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "ferry";
  }
  // A service's home is often a name such as /nonexistent, which must stay missing.
  const fs::path home = environment_value("HOME");
  return ::access(home.c_str(), F_OK) == 0 ? home / ".cache/ferry" : "";
}

void PackCache::check_folder(const fs::path& folder) {
  open_packs_folder(folder, true);
  if (::access((folder / packs_folder).c_str(), W_OK) != 0) fail_errno(folder.native());
}

PackCache::PackCache(const fs::path& folder, const PackCodec& codec) : codec_(codec) {
  // The host may change its working folder.
  std::error_code empty;
  folder_ = fs::absolute(folder, empty);
  const std::string name = fmt::format("{:.16}.{:016x}", codec.header().module, codec.checksum());
  path_ = folder_ / packs_folder / (name + pack_extension);
  note_path_ = folder_ / packs_folder / (name + note_extension);
}

bool PackCache::has_header(const Descriptor& file) const {
  return read_part(file, 0, codec_.header_bytes().size()) == codec_.header_bytes();
}

void PackCache::read_new(const std::function<void(const PackRecord&)>& use) {
  std::string bytes;
  try {
    const Descriptor file = open_private_file(folder_, path_, O_RDONLY);
    if (!file || !has_header(file)) return;
    const struct stat status = private_status(file, path_);
    const uint64_t size = std::min<uint64_t>(status.st_size, max_bytes);
    if (std::exchange(read_file_, status.st_ino) != status.st_ino || size < read_bytes_) {
      read_bytes_ = codec_.header_bytes().size();
    }
    bytes = read_part(file, read_bytes_, size - std::min(size, read_bytes_));
    if (status.st_mtime + mark_used_seconds < ::time(nullptr)) mark_used(path_);
  } catch (const Error& error) {
    problem_ = error.what();
  }
  std::string_view rest = bytes;
  while (const std::optional<PackRecord> record = codec_.find(rest)) {
    refused_since_.reset();
    use(*record);
  }
  read_bytes_ += bytes.size() - rest.size();
}

Descriptor PackCache::open_for_appending() const {
  Descriptor file = open_private_file(folder_, path_, O_RDWR | O_APPEND | O_CREAT);
  if (has_header(file)) return file;
  // Only one process may start the file afresh, and it needs the lock for an instant.
  const Descriptor folder = open_packs_folder(folder_, true);
  TEMP_FAILURE_RETRY(::flock(folder.get(), LOCK_EX));
  if (has_header(file)) return file;
  if (::ftruncate(file.get(), 0) != 0) fail_errno(path_.native());
  write_at_once(file, codec_.header_bytes(), path_);
  return file;
}

bool PackCache::append(const PackRecord& record) try {
  has_grown_ = true;
  write_at_once(open_for_appending(), codec_.encode(record), path_);
  return true;
} catch (const Error& error) {
  problem_ = error.what();
  return false;
}

bool PackCache::claim() try {
  if (claimed_) return true;
  Descriptor file = open_for_appending();
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (!refused_since_) refused_since_ = Steady::now();
    return Steady::now() > *refused_since_ + claim_patience;
  }
  claimed_ = std::move(file);
  refused_since_.reset();
  return true;
} catch (const Error& error) {
  problem_ = error.what();
  return true;
}

void PackCache::release() {
  // A child that the host has forked would otherwise keep the lock.
  if (claimed_) ::flock(claimed_.get(), LOCK_UN);
  claimed_ = {};
  if (!std::exchange(has_grown_, false)) return;
  try {
    if (!open_packs_folder(folder_, false)) return;
    trim_cache(folder_ / packs_folder, pack_extension, max_bytes);
    trim_cache(folder_ / packs_folder, note_extension, max_note_bytes);
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }
}

std::string PackCache::read_note() try {
  const Descriptor file = open_private_file(folder_, note_path_, O_RDONLY);
  if (!file) return {};
  return read_part(file, 0,
                   std::min<uint64_t>(private_status(file, note_path_).st_size, max_note_bytes));
} catch (const Error& error) {
  problem_ = error.what();
  return {};
}

void PackCache::write_note(std::string_view content) try {
  // It is overwritten in place and not flushed, so the notes of many short runs reach the disk as
  // one write. Its reader has a checksum.
  const Descriptor file = open_private_file(folder_, note_path_, O_WRONLY | O_CREAT);
  has_grown_ = has_grown_ || private_status(file, note_path_).st_size == 0;
  write_at_once(file, content, note_path_);
} catch (const Error& error) {
  problem_ = error.what();
}

}  // namespace ferry

#include "server/gpu/daemon/driver_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "common/base/checked_file.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/sha256.hpp"

namespace ferry::opencl {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::file_clock;

constexpr std::string_view heading = "ferry-driver-cache 1";
/// All of it is read before each build. It holds a few hundred kernels.
constexpr uint64_t max_bytes = 32 << 20;
/// A younger file without a checksum may belong to a build that is under way.
constexpr auto longest_build = 2min;
/// The times of files lag behind the clock by up to a tick.
constexpr auto clock_tick = 10ms;

/// By the file's path within the folder.
using Checksums = std::map<std::string, std::string>;

struct Entry {
  Clock::time_point written;
  std::string name;
  bool is_folder = false;
  uint64_t size = 0;

  /// A driver is still writing it, and will rename or remove it. It is never used again as it is.
  bool is_draft() const {
    return size == 0 || name.find("tmp") != name.npos || name.find("temp") != name.npos;
  }
};

/// The newest first. Drivers may be adding and removing files meanwhile.
std::vector<Entry> list(const fs::path& root) {
  std::vector<Entry> entries;
  for (std::vector<fs::path> folders{""}; !folders.empty();) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    std::error_code gone;
    for (const fs::path& path : fs::directory_iterator(root / folder, gone)) {
      struct stat file{};
      if (::lstat(path.c_str(), &file) != 0) continue;
      const std::chrono::sys_seconds second{std::chrono::seconds(file.st_mtim.tv_sec)};
      entries.push_back({Clock::from_sys(second + std::chrono::nanoseconds(file.st_mtim.tv_nsec)),
                         folder / path.filename(), S_ISDIR(file.st_mode),
                         S_ISREG(file.st_mode) ? static_cast<uint64_t>(file.st_size) : 0});
      if (entries.back().is_folder) folders.emplace_back(entries.back().name);
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::written);
  return entries;
}

/// Empty if the file cannot be read.
std::string checksum_of(const fs::path& path) try {
  return sha256(as_text(read_file(path, max_bytes)));
} catch (const Error&) {
  return {};
}

std::optional<Checksums> read_checksums(const fs::path& path) {
  std::istringstream lines(read_checked(path).value_or(""));
  std::string line;
  if (!std::getline(lines, line) || line != heading) return std::nullopt;
  Checksums checksums;
  for (std::string sum; std::getline(lines, sum, ' ') && std::getline(lines, line);) {
    checksums[line] = sum;
  }
  return checksums;
}

void write_checksums(const fs::path& path, const Checksums& checksums) {
  std::string text = fmt::format("{}\n", heading);
  for (const auto& [name, sum] : checksums) text += fmt::format("{} {}\n", sum, name);
  write_checked(path, text);
}

/// Excludes other threads and servers for as long as the result lives.
Descriptor lock(const fs::path& folder) {
  Descriptor opened(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened || TEMP_FAILURE_RETRY(::flock(opened.get(), LOCK_EX)) != 0)
    fail_errno(folder.native());
  return opened;
}

}  // namespace

DriverCache::DriverCache(fs::path folder) : folder_(std::move(folder)) {
  std::error_code ignored;
  fs::create_directories(drafts(), ignored);
  opened_ = Descriptor(::open(folder_.c_str(), O_PATH | O_CLOEXEC));
}

void DriverCache::offer_to_drivers() const {
  ::setenv("TMPDIR", drafts().c_str(), 1);
  // Drivers other than PoCL and NVIDIA's follow the first.
  for (const char* name : {"XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"}) {
    ::setenv(name, files().c_str(), 1);
  }
}

bool DriverCache::is_deleted() const {
  struct stat folder{};
  return ::fstat(opened_.get(), &folder) == 0 && folder.st_nlink == 0;
}

void DriverCache::remove_damaged() const try {
  const Descriptor held = lock(folder_);
  fs::create_directories(drafts());
  const std::optional<Checksums> known = read_checksums(checksums());
  Checksums sound;
  for (uint64_t total = 0; const Entry& entry : list(files())) {
    const fs::path path = files() / entry.name;
    if (path == drafts()) continue;
    if (known && known->contains(entry.name)) {
      const std::string& sum = known->at(entry.name);
      if ((total += entry.size) <= max_bytes && entry.size > 0 && checksum_of(path) == sum) {
        sound[entry.name] = sum;
        continue;
      }
    } else if ((known || entry.is_draft()) && Clock::now() - entry.written < longest_build) {
      continue;
    }
    // A folder that still has files stays.
    std::error_code kept;
    fs::remove(path, kept);
  }
  if (known != sound) write_checksums(checksums(), sound);
} catch (const std::runtime_error&) {
  // The disk is full or read-only.
}

void DriverCache::record(double seconds) const try {
  const auto start = Clock::now() - std::chrono::duration<double>(seconds) - clock_tick;
  const Descriptor held = lock(folder_);
  const std::optional<Checksums> known = read_checksums(checksums());
  if (!known) return;
  Checksums all = *known;
  for (const Entry& entry : list(files())) {
    if (entry.is_draft() || (entry.written < start && all.contains(entry.name))) continue;
    if (std::string sum = checksum_of(files() / entry.name); !sum.empty()) all[entry.name] = sum;
  }
  if (all != known) write_checksums(checksums(), all);
} catch (const std::runtime_error&) {
  // Files without a checksum are removed in time.
}

}  // namespace ferry::opencl

#include "common/base/cache_folder.hpp"

#include <algorithm>
#include <deque>
#include <map>

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// Longer than any compile may take, so that nobody is still writing.
constexpr std::chrono::minutes abandoned_after{90};
/// The files of a revoked token must not keep their share for ever.
constexpr std::chrono::days stale_after{30};
/// What the smallest file takes on a disk.
constexpr uint64_t block_bytes = 4096;

struct CachedFile {
  fs::path path;
  fs::file_time_type used;
  uint64_t bytes;
};

std::string owner_of(const fs::path& file) {
  const std::string name = file.filename();
  const size_t dash = name.find('-');
  return dash == std::string::npos ? "" : name.substr(0, dash);
}

/// Removes abandoned drafts, and gives the finished files, the oldest first.
std::vector<CachedFile> sweep(const fs::path& folder, std::string_view extension) {
  std::vector<CachedFile> files;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
    const fs::file_time_type used = entry.last_write_time(gone);
    if (gone) continue;
    const fs::path stem = entry.path().stem();
    if (entry.path().extension() == extension) {
      const uint64_t bytes = entry.file_size(gone);
      if (!gone) files.push_back({entry.path(), used, std::max(bytes, block_bytes)});
    } else if ((stem.extension() == extension || stem.native().starts_with("ferry-")) &&
               used + abandoned_after < fs::file_time_type::clock::now()) {
      fs::remove_all(entry.path(), gone);
    }
  }
  std::ranges::sort(files, {}, &CachedFile::used);
  return files;
}

}  // namespace

std::vector<size_t> choose_evictions(std::span<const CacheEntry> oldest_first, uint64_t max_bytes) {
  struct Holding {
    uint64_t bytes = 0;
    std::deque<size_t> entries;
  };
  std::map<std::string_view, Holding> holdings;
  uint64_t total = 0;
  for (size_t i = 0; i < oldest_first.size(); ++i) {
    Holding& holding = holdings[oldest_first[i].owner];
    holding.entries.push_back(i);
    holding.bytes += oldest_first[i].bytes;
    total += oldest_first[i].bytes;
  }
  std::vector<size_t> evicted;
  while (total > max_bytes) {
    // Of owners that hold equally much, the one with the oldest entry pays.
    Holding& largest =
        std::ranges::max_element(holdings, {}, [](const auto& item) {
          const Holding& holding = item.second;
          return std::pair(holding.bytes, holding.bytes == 0 ? 0 : SIZE_MAX - holding.entries[0]);
        })->second;
    const size_t oldest = largest.entries.front();
    largest.entries.pop_front();
    largest.bytes -= oldest_first[oldest].bytes;
    total -= oldest_first[oldest].bytes;
    evicted.push_back(oldest);
  }
  return evicted;
}

std::string owned_name(std::string_view owner, std::string_view name) {
  return std::string(owner).append(owner.empty() ? "" : "-").append(name);
}

bool mark_used(const fs::path& file) {
  std::error_code gone;
  fs::last_write_time(file, fs::file_time_type::clock::now(), gone);
  return fs::file_size(file, gone) > 0 && !gone;
}

void trim_cache(const fs::path& folder, std::string_view extension, uint64_t max_bytes) {
  const std::vector<CachedFile> all = sweep(folder, extension);
  uint64_t total = 0;
  for (const CachedFile& file : all) total += file.bytes;

  std::error_code gone;
  std::span<const CachedFile> files = all;
  const fs::file_time_type stale = fs::file_time_type::clock::now() - stale_after;
  for (; total > max_bytes && files.front().used < stale; files = files.subspan(1)) {
    fs::remove(files.front().path, gone);
    total -= files.front().bytes;
  }
  std::vector<CacheEntry> entries;
  for (const CachedFile& file : files) entries.push_back({owner_of(file.path), file.bytes});
  for (const size_t i : choose_evictions(entries, max_bytes)) fs::remove(files[i].path, gone);
}

}  // namespace ferry

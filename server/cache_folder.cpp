#include "server/cache_folder.hpp"

#include <map>

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// Longer than any compile may take, so that nobody is still writing.
constexpr std::chrono::minutes abandoned_after{90};

}  // namespace

bool mark_used(const fs::path& file) {
  std::error_code gone;
  fs::last_write_time(file, fs::file_time_type::clock::now(), gone);
  return fs::file_size(file, gone) > 0 && !gone;
}

void trim_cache(const fs::path& folder, std::string_view extension, uint64_t max_bytes) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
    const fs::file_time_type used = entry.last_write_time(gone);
    if (gone) continue;
    const fs::path stem = entry.path().stem();
    if (entry.path().extension() == extension) {
      newest_first.emplace(used, entry.path());
    } else if ((stem.extension() == extension || stem.native().starts_with("ferry-")) &&
               used + abandoned_after < fs::file_time_type::clock::now()) {
      fs::remove_all(entry.path(), gone);
    }
  }
  uint64_t bytes = 0;
  for (const auto& [used, file] : newest_first) {
    const uint64_t size = fs::file_size(file, gone);
    if (!gone && (bytes += size) > max_bytes) fs::remove(file, gone);
  }
}

}  // namespace ferry

// A folder of files that can be made again, shared fairly between the tokens that own them. Several
// processes may share one, so any file may vanish at any moment, and errors are passed over.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

struct CacheEntry {
  std::string owner;
  uint64_t bytes = 0;
};

/// The indices of the entries that must go for the rest to fit in `max_bytes`. Each is the oldest
/// of the owner that holds most, so an owner that keeps within an equal share loses nothing.
std::vector<size_t> choose_evictions(std::span<const CacheEntry> oldest_first, uint64_t max_bytes);

/// The name of `owner`'s file. Neither part has a dash, and a server without tokens has one owner,
/// which is empty.
std::string owned_name(std::string_view owner, std::string_view name);

/// False if the file is missing or empty.
bool mark_used(const std::filesystem::path& file);

/// Removes files that end in `extension` until the rest fit in `max_bytes`: first those that nobody
/// has used for a month, and then by choose_evictions. It also removes what a killed process was
/// writing: drafts of such files, and temporary folders.
void trim_cache(const std::filesystem::path& folder, std::string_view extension,
                uint64_t max_bytes);

}  // namespace ferry

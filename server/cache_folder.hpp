// A folder of files that can be made again, of which those used longest ago go first. Several
// processes may share one, so any file may vanish at any moment, and errors are passed over.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace ferry {

/// False if the file is missing or empty.
bool mark_used(const std::filesystem::path& file);

/// Removes the oldest files that end in `extension`, until the rest fit in `max_bytes`, and what a
/// killed process was writing: drafts of such files, and temporary folders.
void trim_cache(const std::filesystem::path& folder, std::string_view extension,
                uint64_t max_bytes);

}  // namespace ferry

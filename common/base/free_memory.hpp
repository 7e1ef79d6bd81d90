// The memory and the processors that this process can really have, with its cgroups, its affinity
// and its resource limits counted. `root` holds proc/ and sys/. What cannot be read limits nothing.
#pragma once

#include <cstdint>
#include <filesystem>

namespace ferry {

/// The most bytes that it could ever hold: the least of the machine's memory, its cgroups' limits,
/// `ulimit -v` and `ulimit -d`.
uint64_t usable_memory(const std::filesystem::path& root = "/");

/// The further bytes that it can allocate and write now without swapping, or being refused or
/// killed. The page cache counts as free.
uint64_t free_memory(const std::filesystem::path& root = "/");

/// As `free_memory`, for pages that it has already mapped.
uint64_t free_physical_memory(const std::filesystem::path& root = "/");

/// The further bytes that `ulimit -v` and `ulimit -d` let it map. UINT64_MAX without either.
uint64_t free_address_space(const std::filesystem::path& root = "/");

/// Whether `ulimit -v` is set. A memory then makes no guard reservation.
bool address_space_is_limited();

/// The processors in this thread's affinity mask, or its cgroups' quota rounded up, if that is
/// less. At least one.
unsigned usable_processors(const std::filesystem::path& root = "/");

}  // namespace ferry

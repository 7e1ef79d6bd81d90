// Cached files that carry their own checksum. It follows the content, so that a shared library
// still loads, and it covers the file's name, so that no file can stand in for another.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ferry {

/// Is told of a file that has failed its check and has been removed.
using DamageReport = void (*)(const std::filesystem::path& file);

/// As replace_file. Throws Error.
void write_checked(const std::filesystem::path& file, std::string_view content);

/// The content that was written, or nothing if the file is missing or damaged.
std::optional<std::string> read_checked(const std::filesystem::path& file,
                                        DamageReport report = nullptr);

}  // namespace ferry

// Whole files and temporary folders. Failures throw Error, naming the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.hpp"

namespace ferry {

/// Refuses a file of more than `limit` bytes.
std::vector<uint8_t> read_file(const std::filesystem::path& path, size_t limit = size_t{1} << 30);
std::string read_text(const std::filesystem::path& path);

/// Replaces a file whole or not at all, keeping its mode. Also writes to pipes and devices.
void write_file(const std::filesystem::path& path, std::string_view content);

/// For state: only its owner may read it, and a crash leaves the old content or all of the new.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// A new private folder, removed with its content on destruction.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace ferry

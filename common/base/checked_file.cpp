#include "common/base/checked_file.hpp"

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/sha256.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// The number is the format's version.
constexpr std::string_view trailer_start = "\nferry-checked 1 ";
constexpr size_t trailer_bytes = trailer_start.size() + 64 + 1;

std::string trailer(const fs::path& file, std::string_view content) {
  return fmt::format("{}{}\n", trailer_start, sha256(sha256(content) + file.filename().native()));
}

std::optional<std::string> intact_content(const fs::path& file) try {
  std::string text = read_text(file);
  if (text.size() < trailer_bytes) return std::nullopt;
  const size_t size = text.size() - trailer_bytes;
  if (!text.ends_with(trailer(file, {text.data(), size}))) return std::nullopt;
  text.resize(size);
  return text;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

void write_checked(const fs::path& file, std::string_view content) {
  replace_file(file, std::string(content) + trailer(file, content));
}

std::optional<std::string> read_checked(const fs::path& file, DamageReport report) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(file, error);
  if (!fs::exists(status)) return std::nullopt;
  if (fs::is_regular_file(file, error)) {
    if (std::optional<std::string> content = intact_content(file)) return content;
  }
  if (fs::remove_all(file, error) != 0 && report != nullptr) report(file);
  return std::nullopt;
}

}  // namespace ferry

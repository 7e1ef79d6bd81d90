#include "common/base/kernel_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "common/base/descriptor.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// Empty if the file cannot be read. The kernel gives all of such a file in one read.
std::string content_of(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 8192> buffer;
  const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

/// Removes the text up to `separator`, and the separator, and gives that text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

std::optional<uint64_t> leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

bool lists(std::string_view names, std::string_view wanted) {
  while (!names.empty()) {
    if (take_until(names, ',') == wanted) return true;
  }
  return false;
}

}  // namespace

std::optional<uint64_t> kernel_number(const fs::path& file, std::string_view name) {
  const std::string content = content_of(file);
  for (std::string_view rest = content; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (!line.starts_with(name)) continue;
    if (const auto number = leading_number(line.substr(name.size()))) return number;
  }
  return std::nullopt;
}

std::optional<double> Cgroup::cpu_quota() const {
  const std::string both = unified ? content_of(folder / "cpu.max") : "";
  std::string_view rest = both;
  const auto allowed =
      unified ? leading_number(take_until(rest, ' ')) : kernel_number(folder / "cpu.cfs_quota_us");
  if (!allowed) return std::nullopt;
  const auto period = unified ? leading_number(rest) : kernel_number(folder / "cpu.cfs_period_us");
  if (*allowed == 0 || period.value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*allowed) / static_cast<double>(*period);
}

std::vector<Cgroup> cgroups(std::string_view controller, const fs::path& root) {
  std::vector<Cgroup> found;
  const fs::path mount = root / "sys/fs/cgroup";
  const std::string content = content_of(root / "proc/self/cgroup");
  for (std::string_view rest = content; !rest.empty();) {
    // Each line is "id:controllers:path". See cgroups(7).
    std::string_view line = take_until(rest, '\n');
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    const bool unified = controllers.empty();
    if (!unified && !lists(controllers, controller)) continue;
    for (fs::path name = fs::path(line).relative_path();; name = name.parent_path()) {
      found.push_back({(unified ? mount : mount / controller) / name, name, unified});
      if (name.empty()) break;
    }
  }
  return found;
}

}  // namespace ferry

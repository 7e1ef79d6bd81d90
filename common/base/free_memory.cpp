#include "common/base/free_memory.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>

#include "common/base/kernel_files.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t unlimited = UINT64_MAX;

uint64_t less(uint64_t whole, uint64_t part) { return whole - std::min(whole, part); }

uint64_t kibibytes(const fs::path& file, std::string_view name, uint64_t otherwise) {
  const std::optional<uint64_t> number = kernel_number(file, name);
  return number ? *number * 1024 : otherwise;
}

uint64_t resource_limit(int resource) {
  rlimit limit{};
  const bool set = ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return set ? limit.rlim_cur : unlimited;
}

/// Past `memory.high` a process is not killed, but it is slowed to a crawl.
uint64_t memory_limit(const Cgroup& group) {
  const auto limit = [&](const char* file) {
    return kernel_number(group.folder / file).value_or(unlimited);
  };
  return group.unified ? std::min(limit("memory.max"), limit("memory.high"))
                       : limit("memory.limit_in_bytes");
}

/// Without the cached files, which the kernel drops before it refuses memory.
uint64_t memory_in_use(const Cgroup& group) {
  const auto figure = [&](const char* file, const char* name) {
    return kernel_number(group.folder / file, name).value_or(0);
  };
  const bool unified = group.unified;
  return less(figure(unified ? "memory.current" : "memory.usage_in_bytes", ""),
              figure("memory.stat", unified ? "active_file" : "total_active_file") +
                  figure("memory.stat", unified ? "inactive_file" : "total_inactive_file"));
}

}  // namespace

uint64_t usable_memory(const fs::path& root) {
  uint64_t bytes = std::min({kibibytes(root / "proc/meminfo", "MemTotal:", unlimited),
                             resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA)});
  for (const Cgroup& group : cgroups("memory", root)) bytes = std::min(bytes, memory_limit(group));
  return bytes;
}

uint64_t free_memory(const fs::path& root) {
  return std::min(free_physical_memory(root), free_address_space(root));
}

uint64_t free_physical_memory(const fs::path& root) {
  uint64_t bytes = kibibytes(root / "proc/meminfo", "MemAvailable:", unlimited);
  for (const Cgroup& group : cgroups("memory", root)) {
    const uint64_t limit = memory_limit(group);
    if (limit != unlimited) bytes = std::min(bytes, less(limit, memory_in_use(group)));
  }
  return bytes;
}

uint64_t free_address_space(const fs::path& root) {
  const auto left = [&](int resource, std::string_view in_use) {
    const uint64_t limit = resource_limit(resource);
    return limit == unlimited ? limit
                              : less(limit, kibibytes(root / "proc/self/status", in_use, 0));
  };
  return std::min(left(RLIMIT_AS, "VmSize:"), left(RLIMIT_DATA, "VmData:"));
}

bool address_space_is_limited() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

unsigned usable_processors(const fs::path& root) {
  cpu_set_t mask{};
  double count = ::sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1;
  for (const Cgroup& group : cgroups("cpu", root)) {
    count = std::min(count, std::ceil(group.cpu_quota().value_or(count)));
  }
  return static_cast<unsigned>(count);
}

}  // namespace ferry

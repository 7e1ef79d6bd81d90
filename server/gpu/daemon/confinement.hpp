// Takes from ferry-opencl what no driver needs. docs/security.md says what that achieves.
//
// Drivers are installed anywhere and open what they like, so the rules name what may not be read.
// They hold for the threads and children that are started afterwards. Failures throw Error.
#pragma once

#include <filesystem>
#include <vector>

namespace ferry::opencl {

struct FileRules {
  /// Files and folders that cannot be read, but for what the other two name within them.
  std::vector<std::filesystem::path> secrets;
  /// Nothing else can be written, except device files that are not disks, and shared memory.
  std::vector<std::filesystem::path> writable;
  std::vector<std::filesystem::path> programs;
};

/// False if the kernel lacks the second version of Landlock, which is that of Linux 5.19.
bool confine_files(const FileRules& rules);

/// Denies the network, connections to local services, and looking into other processes.
void confine_calls();

}  // namespace ferry::opencl

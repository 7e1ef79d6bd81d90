// Takes from a process what it does not need. docs/security.md says what that achieves. Nothing
// here can be undone, and failures throw Error.
#pragma once

#include <filesystem>
#include <string>

#include "common/base/descriptor.hpp"

namespace ferry::sandbox {

/// What `ferry-confine --check` found that the kernel lacks. Its exit status is the sum.
inline constexpr int lacks_seccomp = 16;
inline constexpr int lacks_landlock = 32;

/// Gives up all capabilities, for good. The process must have one thread.
void drop_capabilities();

/// The same, and besides: root becomes `nobody` if `change_user`; the environment is wiped; no
/// other process of the user may look into this one; and the kernel kills it first when memory runs
/// out.
void drop_privileges(bool change_user);

/// From now on all threads may only compute, and use the descriptors that they have. Other system
/// calls fail with EPERM, and opening a file with EACCES.
void confine_worker();

/// While it lives, this thread of a confined worker may open `path` once, and gets `file`. That is
/// how dlopen works without access to any folder.
class FileOffer {
 public:
  FileOffer(std::string path, Descriptor file);
  FileOffer(const FileOffer&) = delete;
  FileOffer& operator=(const FileOffer&) = delete;
  ~FileOffer();

  /// As open(2) in the kernel: a descriptor, or minus an errno.
  static long open(const char* path);

 private:
  std::string path_;
  Descriptor file_;
};

/// This process and its children may write only under `work`, and read only that, the system's
/// programs and libraries, and those of `compiler`'s installation. False without Landlock.
bool confine_compiler_files(const std::filesystem::path& work,
                            const std::filesystem::path& compiler);

/// This process and its children may not open sockets, reach other processes, leave their process
/// group or change a file's attributes.
void confine_compiler_calls();

}  // namespace ferry::sandbox

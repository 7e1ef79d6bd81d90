// Takes from a process what it does not need. docs/security.md says what that achieves. Nothing
// here can be undone, and failures throw Error.
#pragma once

#include <filesystem>

namespace ferry::sandbox {

/// What `ferry-confine --check` found that the kernel lacks. Its exit status is the sum.
inline constexpr int lacks_seccomp = 16;
inline constexpr int lacks_landlock = 32;

/// Gives up all capabilities, for good. The process must have one thread.
void drop_capabilities();

/// The same, and besides: root becomes `nobody`; the environment is wiped; no
/// other process of the user may look into this one; and the kernel kills it first when memory runs
/// out.
void drop_privileges();

/// From now on all threads may only compute, and use the descriptors that they have. Other system
/// calls fail with EPERM.
void confine_worker();

/// This process and its children may write only under `work`, and read only that, the system's
/// programs and libraries, and those of `compiler`'s installation. False without Landlock.
bool confine_compiler_files(const std::filesystem::path& work,
                            const std::filesystem::path& compiler);

/// This process and its children may not open sockets, reach other processes, leave their process
/// group or change a file's attributes.
void confine_compiler_calls();

}  // namespace ferry::sandbox

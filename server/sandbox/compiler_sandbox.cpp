// The C compiler starts other programs and opens many files, so its rules name what it may not
// call, and where it may look.
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"
#include "server/sandbox/filter.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t read_file = LANDLOCK_ACCESS_FS_READ_FILE;
constexpr uint64_t write_file = LANDLOCK_ACCESS_FS_WRITE_FILE;
constexpr uint64_t run_file = read_file | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr uint64_t use_folder = run_file | LANDLOCK_ACCESS_FS_READ_DIR;
/// Without links, by which the server could be made to read another file as the compiler's output.
constexpr uint64_t work_in_folder = read_file | write_file | LANDLOCK_ACCESS_FS_READ_DIR |
                                    LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE;
/// All the rights of Landlock's first version. What later ones add is denied by it, or by seccomp.
constexpr uint64_t all_rights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;

/// A path that does not exist is passed over.
void allow(const Descriptor& rules, const fs::path& path, uint64_t rights) {
  const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
  const landlock_path_beneath_attr rule{rights, place.get()};
  if (place &&
      ::syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    fail_errno("Landlock: " + path.native());
  }
}

}  // namespace

bool confine_compiler_files(const fs::path& work, const fs::path& compiler) {
  landlock_ruleset_attr handled{};
  handled.handled_access_fs = all_rights;
  const Descriptor rules(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules) return false;

  const fs::path program = fs::canonical(compiler);
  for (const fs::path& prefix : {fs::path("/"), fs::path("/usr"), fs::path("/usr/local"),
                                 program.parent_path().parent_path()}) {
    for (const char* folder : {"bin", "lib", "lib64", "libexec"}) {
      allow(rules, prefix / folder, use_folder);
    }
  }
  allow(rules, program, run_file);
  for (const char* file : {"/etc/ld.so.cache", "/proc/cpuinfo", "/dev/urandom"}) {
    allow(rules, file, read_file);
  }
  allow(rules, "/dev/null", read_file | write_file);
  allow(rules, work, work_in_folder);
  if (::syscall(SYS_landlock_restrict_self, rules.get(), 0) != 0) fail_errno("Landlock");
  return true;
}

void confine_compiler_calls() {
  constexpr uint32_t deny = SCMP_ACT_ERRNO(EPERM);
  Filter filter(SCMP_ACT_ALLOW);
  filter.add(deny, {"socket", "connect", "sendto", "sendmsg", "sendmmsg", "io_uring_setup"});
  filter.add(deny, {"kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "ptrace",
                    "pidfd_open", "pidfd_send_signal", "process_vm_readv", "process_vm_writev",
                    "setpriority", "sched_setscheduler", "sched_setattr", "setsid", "setpgid"});
  // A descriptor's owner is sent signals too, and the lifeline must keep the owner that it has.
  for (const int command : {F_SETOWN, F_SETOWN_EX, F_SETSIG}) {
    filter.add(deny, "fcntl", {argument_bits(1, UINT32_MAX, command)});
  }
  filter.add(deny, "prlimit64", {{0, SCMP_CMP_NE, 0, 0}});
  filter.add(deny, {"shmget", "shmat", "msgget", "semget", "mq_open", "keyctl", "add_key",
                    "request_key", "unshare", "setns", "bpf", "perf_event_open", "userfaultfd"});
  // Landlock does not cover these.
  filter.add(deny, {"chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown",
                    "fchownat", "truncate", "utime", "utimes", "utimensat", "futimesat", "setxattr",
                    "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"});
  filter.load();
}

}  // namespace ferry::sandbox

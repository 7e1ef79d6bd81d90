// What a process gives up besides system calls and files.
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry::sandbox {
namespace {

constexpr uid_t nobody = 65534;

void become_nobody() {
  // A container may have no such user, or deny the change. Its root then goes on without
  // capabilities, as any other user does.
  if (::setgroups(0, nullptr) != 0 || ::setresgid(nobody, nobody, nobody) != 0 ||
      ::setresuid(nobody, nobody, nobody) != 0) {
    if (errno != EPERM && errno != EINVAL) fail_errno("cannot become the user nobody");
  }
  // A change of user clears it.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
}

}  // namespace

void drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3]{};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::syscall(SYS_capset, &header, none) != 0) {
    fail_errno("cannot give up privileges");
  }
}

void drop_privileges() {
  if (const Descriptor score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score) {
    [[maybe_unused]] const ssize_t only_advice = ::write(score.get(), "1000", 4);
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    ::explicit_bzero(*entry, std::strlen(*entry));
  }
  ::clearenv();
  if (::geteuid() == 0) become_nobody();
  drop_capabilities();
  ::prctl(PR_SET_DUMPABLE, 0);
}

}  // namespace ferry::sandbox

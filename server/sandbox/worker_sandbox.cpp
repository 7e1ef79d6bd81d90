// The system calls that a worker keeps.
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/sandbox/filter.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry::sandbox {
namespace {

void allow_computing(Filter& filter) {
  filter.add(SCMP_ACT_ALLOW, {"brk", "munmap", "mremap", "mprotect", "madvise"});
  // Memory that is both shared and anonymous can be held where no measurement shows it.
  filter.add(SCMP_ACT_ALLOW, "mmap", {argument_bits(3, MAP_SHARED, 0)});
  filter.add(SCMP_ACT_ALLOW, "mmap", {argument_bits(3, MAP_ANONYMOUS, 0)});
  filter.add(SCMP_ACT_ALLOW, {"clock_gettime", "gettimeofday", "clock_nanosleep", "nanosleep",
                              "getrusage", "getcpu", "getrandom"});
  filter.add(SCMP_ACT_ALLOW, {"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
                              "restart_syscall", "getpid", "gettid", "exit", "exit_group"});
  filter.add(SCMP_ACT_ALLOW, "tgkill", {argument_is(0, ::getpid())});
}

void allow_threads(Filter& filter) {
  filter.add(SCMP_ACT_ALLOW,
             {"futex", "set_robust_list", "rseq", "sched_yield", "sched_getaffinity"});
  constexpr uint64_t namespaces = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS |
                                  CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS;
  filter.add(SCMP_ACT_ALLOW, "clone", {argument_bits(0, CLONE_THREAD | namespaces, CLONE_THREAD)});
  // Its flags are in memory, out of a filter's sight. This answer makes glibc use clone.
  filter.add(SCMP_ACT_ERRNO(ENOSYS), {"clone3"});
}

void allow_held_descriptors(Filter& filter) {
  filter.add(SCMP_ACT_ALLOW, {"read", "write", "writev", "pread64", "pwrite64", "recvfrom",
                              "recvmsg", "poll", "ppoll", "close", "timerfd_settime"});
  // With this flag, or on a datagram socket, a send would reach an address of the sender's choice.
  filter.add(SCMP_ACT_ALLOW, "sendto", {argument_bits(3, MSG_FASTOPEN, 0)});
  filter.add(SCMP_ACT_ALLOW, "sendmsg", {argument_bits(2, MSG_FASTOPEN, 0)});
  filter.add(SCMP_ACT_ALLOW, "socketpair",
             {argument_is(0, AF_UNIX), argument_is(1, SOCK_STREAM | SOCK_CLOEXEC)});
}

}  // namespace

void confine_worker() {
  Filter filter(SCMP_ACT_ERRNO(EPERM));
  allow_computing(filter);
  allow_threads(filter);
  allow_held_descriptors(filter);
  filter.load();
}

}  // namespace ferry::sandbox

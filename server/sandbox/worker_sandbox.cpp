// The system calls that a worker keeps, and the stand-ins for the two that dlopen needs besides.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>

#include "common/base/error.hpp"
#include "server/sandbox/filter.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry::sandbox {
namespace {

constinit thread_local FileOffer* offer = nullptr;

void on_trapped_call(int /*number*/, siginfo_t* info, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  const long arguments[] = {machine.gregs[REG_RDI], machine.gregs[REG_RSI], machine.gregs[REG_RDX]};
  auto& result = machine.gregs[REG_RAX];
#elif defined(__aarch64__)
  const auto* arguments = machine.regs;
  auto& result = machine.regs[0];
#else
#error "The server runs on x86-64 and arm64."
#endif
  const auto* path = reinterpret_cast<const char*>(arguments[1]);
  const int error = errno;
  if (info->si_syscall == SYS_openat) {
    result = FileOffer::open(path);
  } else if (path == nullptr || *path == '\0') {
    // glibc may write fstat as newfstatat with an empty path, which a filter cannot see.
    result = ::syscall(SYS_fstat, arguments[0], arguments[2]) == 0 ? 0 : -errno;
  } else {
    result = -EACCES;
  }
  errno = error;
}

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
                              "recvmsg", "poll", "ppoll", "fstat", "close", "timerfd_settime"});
  // With this flag, or on a datagram socket, a send would reach an address of the sender's choice.
  filter.add(SCMP_ACT_ALLOW, "sendto", {argument_bits(3, MSG_FASTOPEN, 0)});
  filter.add(SCMP_ACT_ALLOW, "sendmsg", {argument_bits(2, MSG_FASTOPEN, 0)});
  filter.add(SCMP_ACT_ALLOW, "socketpair",
             {argument_is(0, AF_UNIX), argument_is(1, SOCK_STREAM | SOCK_CLOEXEC)});
}

}  // namespace

void confine_worker() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  action.sa_sigaction = on_trapped_call;
  ::sigaction(SIGSYS, &action, nullptr);

  Filter filter(SCMP_ACT_ERRNO(EPERM));
  allow_computing(filter);
  allow_threads(filter);
  allow_held_descriptors(filter);
  filter.add(SCMP_ACT_TRAP, {"openat", "newfstatat"});
  filter.load();
}

FileOffer::FileOffer(std::string path, Descriptor file)
    : path_(std::move(path)), file_(std::move(file)) {
  offer = this;
}

FileOffer::~FileOffer() { offer = nullptr; }

long FileOffer::open(const char* path) {
  return offer != nullptr && offer->file_ && offer->path_ == path ? offer->file_.release()
                                                                  : -EACCES;
}

}  // namespace ferry::sandbox

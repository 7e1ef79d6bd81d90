#include "vm/tier/signals.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <mutex>

#include "common/base/error.hpp"
#include "common/base/mapping.hpp"
#include "vm/tier/guest_stack.hpp"

namespace ferry::signals {
namespace {

/// A write's fault runs the memory's observer.
constexpr size_t signal_stack_bytes = 256 << 10;
constexpr long nudge_delay_nanoseconds = 200'000;

/// A handler that ours has replaced, and the one that ours replaced before that.
struct Replaced {
  struct sigaction action;
  const Replaced* earlier;
};

constinit Handlers installed_handlers = {};
constinit std::atomic<const Replaced*> replaced_for_faults = nullptr;
constinit std::atomic<const Replaced*> replaced_for_nudges = nullptr;

/// What `forward` is in the middle of, and the signal that it is for.
struct Forwarding {
  const Replaced* to = nullptr;
  const siginfo_t* info = nullptr;
  uintptr_t frame = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Forwarding forwarding;
[[gnu::tls_model("initial-exec")]] constinit thread_local timer_t nudge_timer = {};

/// Tells our signals from the host's.
sigval our_value() { return {.sival_ptr = &installed_handlers}; }

/// Does what the host had asked for. Its handler may have replaced ours once, and then passes on to
/// ours what is not its own: that goes on to the handler before.
void forward(const Replaced* to, int number, siginfo_t* info, void* machine) {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const Forwarding outer = forwarding;
  if (outer.info == info && frame < outer.frame) to = outer.to->earlier;
  if (to == nullptr || to->action.sa_handler == SIG_DFL || to->action.sa_handler == SIG_IGN) {
    if (number != SIGSEGV) return;
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  struct sigaction action = to->action;
  if ((action.sa_flags & SA_RESETHAND) != 0) std::signal(number, SIG_DFL);
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&action.sa_mask, number);
  ::pthread_sigmask(SIG_BLOCK, &action.sa_mask, nullptr);
  forwarding = {to, info, frame};
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, info, machine);
  } else {
    action.sa_handler(number);
  }
  forwarding = outer;
}

uintptr_t pc_of(const void* machine) {
  const mcontext_t& registers = static_cast<const ucontext_t*>(machine)->uc_mcontext;
#if defined(__x86_64__)
  return registers.gregs[REG_RIP];
#elif defined(__aarch64__)
  return registers.pc;
#else
  return registers.arm_pc;
#endif
}

void on_signal(int number, siginfo_t* info, void* machine) {
  const int error = errno;
  if (number == SIGSEGV) {
    if (info->si_code <= 0 || !installed_handlers.on_fault(info->si_addr)) {
      forward(replaced_for_faults, number, info, machine);
    }
  } else if ((info->si_code == SI_QUEUE || info->si_code == SI_TIMER) &&
             info->si_value.sival_ptr == our_value().sival_ptr) {
    installed_handlers.on_nudge(pc_of(machine));
  } else {
    // One of ours may have been merged into it. No jump may leave the host's mask in place.
    forward(replaced_for_nudges, number, info, machine);
    installed_handlers.on_nudge(0);
  }
  errno = error;
}

void take_signal(int number, std::atomic<const Replaced*>& replaced, const Handlers& handlers) {
  struct sigaction present = {};
  ::sigaction(number, nullptr, &present);
  if (present.sa_sigaction == on_signal) return;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  ::sigaction(number, nullptr, &present);
  if (present.sa_sigaction == on_signal) return;
  if (installed_handlers.on_fault == nullptr) installed_handlers = handlers;
  if (const Replaced* last = replaced; !last || last->action.sa_handler != present.sa_handler) {
    replaced = new Replaced{present, last};
  }
  // No signal is blocked in the handler, so a jump out of it has no mask to restore.
  struct sigaction ours = {};
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  ours.sa_sigaction = on_signal;
  ::sigaction(number, &ours, nullptr);
}

/// What a thread needs before it first runs compiled code.
class ThreadSetup {
 public:
  ThreadSetup() {
    ::sigaltstack(nullptr, &previous_);
    if ((previous_.ss_flags & SS_DISABLE) != 0 || previous_.ss_size < signal_stack_bytes) {
      stack_ = Mapping(signal_stack_bytes, PROT_READ | PROT_WRITE);
      const stack_t ours{.ss_sp = stack_.data(), .ss_flags = 0, .ss_size = stack_.size()};
      ::sigaltstack(&ours, nullptr);
    }
  }
  ThreadSetup(const ThreadSetup&) = delete;
  ThreadSetup& operator=(const ThreadSetup&) = delete;
  ~ThreadSetup() {
    if (id_ == ::gettid()) ::timer_delete(nudge_timer);
    if (stack_.data() != nullptr) ::sigaltstack(&previous_, nullptr);
  }

  /// Zero until `renew`.
  pid_t id() const { return id_; }

  /// The host may have blocked the signals, or forked.
  void renew() {
    sigset_t both;
    sigemptyset(&both);
    for (const int number : {SIGSEGV, SIGURG}) sigaddset(&both, number);
    ::pthread_sigmask(SIG_UNBLOCK, &both, nullptr);
    const pid_t id = ::gettid();
    if (id == id_) return;
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGURG;
    event.sigev_value = our_value();
    event._sigev_un._tid = id;
    if (::timer_create(CLOCK_MONOTONIC, &event, &nudge_timer) != 0) {
      fail_errno("cannot make the timer that stops native code");
    }
    id_ = id;
  }

 private:
  Mapping stack_;
  stack_t previous_{};
  pid_t id_ = 0;
};

}  // namespace

pid_t prepare_thread(const Handlers& handlers, bool look_again) {
  static thread_local ThreadSetup setup;
  if (look_again || setup.id() == 0) {
    take_signal(SIGSEGV, replaced_for_faults, handlers);
    take_signal(SIGURG, replaced_for_nudges, handlers);
    setup.renew();
  }
  return setup.id();
}

void nudge(pid_t thread) {
  const int error = errno;
  siginfo_t info = {};
  info.si_signo = SIGURG;
  info.si_code = SI_QUEUE;
  info.si_value = our_value();
  ::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), thread, SIGURG, &info);
  errno = error;
}

void nudge_later() {
  const itimerspec once{{}, {0, nudge_delay_nanoseconds}};
  ::timer_settime(nudge_timer, 0, &once, nullptr);
}

/// The kernel would put the next signal's frame on top of this one's, so the thread gets another
/// signal stack meanwhile. It can change that only from a third stack.
[[gnu::cold]] void call_off_signal_stack(void (*function)()) try {
  struct Detour {
    void (*function)();
    Mapping signal_stack{signal_stack_bytes, PROT_READ | PROT_WRITE};
    sigset_t all = {};
    sigset_t mask = {};
  } detour{function};
  GuestStack stack(signal_stack_bytes);
  sigfillset(&detour.all);
  ::pthread_sigmask(SIG_SETMASK, &detour.all, &detour.mask);
  const auto run = [](void* argument) {
    const Detour& self = *static_cast<Detour*>(argument);
    const stack_t next{
        .ss_sp = self.signal_stack.data(), .ss_flags = 0, .ss_size = signal_stack_bytes};
    stack_t old = {};
    ::sigaltstack(&next, &old);
    ::pthread_sigmask(SIG_SETMASK, &self.mask, nullptr);
    self.function();
    ::pthread_sigmask(SIG_SETMASK, &self.all, nullptr);
    ::sigaltstack(&old, nullptr);
  };
  stack.call(run, &detour);
  ::pthread_sigmask(SIG_SETMASK, &detour.mask, nullptr);
} catch (const std::exception&) {
  // The interrupt is still set, and brings the thread back.
}

}  // namespace ferry::signals

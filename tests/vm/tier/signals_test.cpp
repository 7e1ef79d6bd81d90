// Native code is stopped and traps by signals, which the host may have its own uses for.
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/vm/tier/tiered_guest.hpp"

namespace ferry::test {
namespace {

/// The endless ones set the first byte of memory.
const std::string endless_module = R"((memory 256)
  (func $spin (i32.store8 (i32.const 0) (i32.const 1)) (loop (br 0)))
  (func $fill (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x1000000)) (br 0)))
  (func $caller (call $spin))
  (func $load (param i32) (result i32) (i32.load (local.get 0))))";

/// Runs `action` on another thread once the guest has begun.
std::jthread once_running(Guest& guest, std::function<void()> action) {
  uint8_t* const flag = guest.instance.memory().writable(0, 1);
  *flag = 0;
  return std::jthread([flag, action = std::move(action)] {
    while (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) std::this_thread::yield();
    action();
  });
}

/// Puts back the handler that it replaces.
class HostHandler {
 public:
  HostHandler(int number, void (*handler)(int, siginfo_t*, void*)) : number_(number) {
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(number, &action, &replaced);
  }
  HostHandler(const HostHandler&) = delete;
  HostHandler& operator=(const HostHandler&) = delete;
  ~HostHandler() { ::sigaction(number_, &replaced, nullptr); }

  struct sigaction replaced = {};

 private:
  int number_;
};

TEST(Stopping, EndsLoopsThatPollNothing) {
  TieredGuest guest(endless_module);
  guest.compile_all();
  for (const auto& [name, backtrace] : {std::pair("caller", "spin caller"), {"fill", "fill"}}) {
    {
      const std::jthread stopper = once_running(guest, [&] { guest.thread.interrupt(); });
      EXPECT_EQ(guest.run(name), Trap::interrupted);
    }
    EXPECT_EQ(guest.backtrace(), backtrace);
    guest.thread.clear_interrupt();
    EXPECT_EQ(guest.call("load", 0) & 0xff, 1);
    EXPECT_FALSE(guest.interpreted(name));
  }
}

Thread* thread_to_stop = nullptr;
volatile std::sig_atomic_t handlers_finished = 0;

TEST(Stopping, FromAHandlerOfTheHostsLetsThatFinish) {
  TieredGuest guest(endless_module);
  guest.compile_all();
  thread_to_stop = &guest.thread;
  handlers_finished = 0;
  const HostHandler handler(SIGUSR1, [](int, siginfo_t*, void*) {
    thread_to_stop->interrupt();
    handlers_finished = handlers_finished + 1;
  });
  for (int round = 1; round <= 2; ++round) {
    const std::jthread sender =
        once_running(guest, [self = ::pthread_self()] { ::pthread_kill(self, SIGUSR1); });
    EXPECT_EQ(guest.run("spin"), Trap::interrupted);
    EXPECT_EQ(handlers_finished, round);
    guest.thread.clear_interrupt();
  }
  EXPECT_FALSE(guest.interpreted("spin"));
}

void open_faulting_page(int /*number*/, siginfo_t* info, void* /*machine*/) {
  ::mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
  handlers_finished = handlers_finished + 1;
}

void fault_in_the_host() {
  const Mapping page(::getpagesize(), PROT_NONE);
  *static_cast<volatile uint8_t*>(page.data()) = 1;
}

TEST(HostSignals, ReachHandlersThatWereSetBeforeOrAfterNativeCodeRan) {
  TieredGuest guest(endless_module);
  guest.compile_all();
  for (int round = 0; round < 2; ++round) {
    handlers_finished = 0;
    const HostHandler faults(SIGSEGV, open_faulting_page);
    const HostHandler urgent(
        SIGURG, [](int, siginfo_t*, void*) { handlers_finished = handlers_finished + 1; });
    EXPECT_EQ(guest.run("load", 0x1000000), Trap::memory_out_of_bounds);
    {
      const std::jthread stopper = once_running(guest, [&] { guest.thread.interrupt(); });
      EXPECT_EQ(guest.run("spin"), Trap::interrupted);
    }
    guest.thread.clear_interrupt();
    EXPECT_EQ(handlers_finished, 0);
    fault_in_the_host();
    std::raise(SIGURG);
    EXPECT_EQ(handlers_finished, 2);
  }
  EXPECT_FALSE(guest.interpreted("load"));
}

const HostHandler* chaining_handler = nullptr;

TEST(HostSignals, PassThroughAHandlerThatChainsToOurs) {
  TieredGuest guest(endless_module);
  guest.compile_all();
  handlers_finished = 0;
  const HostHandler first(SIGSEGV, open_faulting_page);
  EXPECT_EQ(guest.call("load", 0), 0);
  const HostHandler second(SIGSEGV, [](int number, siginfo_t* info, void* machine) {
    handlers_finished = handlers_finished + 10;
    chaining_handler->replaced.sa_sigaction(number, info, machine);
  });
  chaining_handler = &second;
  EXPECT_EQ(guest.run("load", 0x1000000), Trap::memory_out_of_bounds);
  fault_in_the_host();
  EXPECT_EQ(handlers_finished, 11);
}

TEST(HostSignals, AFaultOfTheHostsStillEndsIt) {
  TieredGuest guest(endless_module);
  guest.compile_all();
  EXPECT_EXIT(
      {
        std::signal(SIGSEGV, SIG_DFL);
        guest.call("load", 0);
        fault_in_the_host();
      },
      testing::KilledBySignal(SIGSEGV), "");
}

}  // namespace
}  // namespace ferry::test

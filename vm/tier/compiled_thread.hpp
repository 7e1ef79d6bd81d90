// Takes a Thread into compiled code and out of it: for calls, services, traps and interrupts.
//
// 1. Compiled code is left by a jump to the innermost `run`, so no frame that the jump passes may
//    hold anything with a destructor.
// 2. A signal makes that jump only while `in_guest_` is set. For an interrupt the thread must also
//    be in a unit's own instructions, and not in a signal handler of the host's.
// 3. While `in_guest_` is set, the context has the C stack pointer, and otherwise the Thread has.
#pragma once

#include <atomic>
#include <csetjmp>

#include "vm/native/call_trace.hpp"
#include "vm/tier/device_tier.hpp"
#include "vm/tier/guest_stack.hpp"

namespace ferry {

class CompiledThread final : public NativeThread {
 public:
  CompiledThread(DeviceTier& tier, Thread& thread);
  ~CompiledThread() override;

  /// Sets the functions that compiled code calls.
  static void provide_services(FerryInstance& instance);

  /// From any thread: asks for a sample, unless this one is in compiled code.
  void sample();

  void on_own_stack(void (*call)(void*), void* argument) override;
  bool can_run(const FunctionInstance& function) const override;
  std::span<volatile uint32_t> marks(uint32_t depth) override {
    return {trace_.place(depth), depth};
  }
  Trap run(FunctionInstance& function, uint32_t depth, std::span<const Value> arguments,
           std::span<Value> results, NativeExit& exit) override;
  void interrupt() override;

 private:
  static const DeviceTier& tier_of(const Instance& instance) {
    return static_cast<const DeviceTier&>(*instance.tier());
  }

  void enter_guest();
  void leave_guest();
  /// For an interrupt that cannot be answered just here.
  void come_back_soon();
  /// Leaves the guest for host code, which needs room on the stack.
  static CompiledThread& begin_host_code();
  /// Goes back to the guest, or unwinds it.
  void end_host_code(Trap trap);
  [[noreturn]] void unwind(Trap trap);

  Trap serve(FerryService service, uint32_t index, uint32_t table, FerryU64* words,
             FerryMark* place);
  Trap raise(uint32_t tag, std::span<const uint32_t> payload, const FerryMark* place);

  static void on_trap(int trap, FerryU32 position);
  static FerryU64 on_service(int service, FerryU32 index, FerryU32 table, FerryU64* words,
                             FerryMark* place, FerryU32 position);
  static void on_call(FerryMark* place, const FerryU64* arguments, FerryU64* results);
  static bool on_fault(const void* address);
  static void on_nudge(uintptr_t pc);

  DeviceTier& tier_;
  Thread& thread_;
  CallTrace trace_;
  GuestStack stack_;
  std::jmp_buf* landing_ = nullptr;
  Trap trap_ = Trap::none;      ///< What the jump there is for.
  NativeExit* exit_ = nullptr;  ///< That of the innermost `run`.
  std::atomic<bool> in_guest_ = false;
  /// The system's thread. Zero until the present call from the host has run compiled code.
  std::atomic<pid_t> system_thread_ = 0;
};

}  // namespace ferry

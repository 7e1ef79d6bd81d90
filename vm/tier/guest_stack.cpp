#include "vm/tier/guest_stack.hpp"

#include <sys/mman.h>

#include "common/base/error.hpp"
#include "common/base/rounding.hpp"

// These exist only under AddressSanitizer, which must know what stack it is on.
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(  // NOLINT(*-reserved-identifier)
    void** saved, const void* bottom, size_t size);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(  // NOLINT(*-reserved-identifier)
    void* saved, const void** old_bottom, size_t* old_size);

// swapcontext would make two system calls for each call from the host.
extern "C" void ferry_call_on_stack(void* argument, void (*function)(void*), void* top);
asm(".pushsection .text; .balign 16; .globl ferry_call_on_stack; .hidden ferry_call_on_stack\n"
    ".type ferry_call_on_stack, %function\n"
#if defined(__x86_64__)
    "ferry_call_on_stack: .cfi_startproc\n"
    "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
    "mov %rdx, %rsp; call *%rsi; leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
#elif defined(__aarch64__)
    "ferry_call_on_stack: .cfi_startproc\n"
    "stp x29, x30, [sp, -16]!; mov x29, sp\n"
    ".cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
    "mov sp, x2; blr x1; mov sp, x29; ldp x29, x30, [sp], 16; ret; .cfi_endproc\n"
#elif defined(__arm__)
    "ferry_call_on_stack: push {r4, lr}; mov r4, sp; mov sp, r2; blx r1; mov sp, r4; pop {r4, pc}\n"
#else
#error "Ferry runs on x86-64, arm64 and armhf."
#endif
    ".popsection");

namespace ferry {
namespace {

/// Larger than a frame of a compiler that does not probe its frames.
constexpr size_t stack_guard_bytes = 1 << 20;

struct SanitizedCall {
  void (*function)(void*);
  void* argument;

  static void make(void* self) {
    const auto [function, argument] = *static_cast<SanitizedCall*>(self);
    const void* bottom = nullptr;
    size_t size = 0;
    __sanitizer_finish_switch_fiber(nullptr, &bottom, &size);
    function(argument);
    __sanitizer_start_switch_fiber(nullptr, bottom, size);
  }
};

}  // namespace

GuestStack::GuestStack(size_t size)
    : mapping_(stack_guard_bytes + round_up(size, 64 << 10), PROT_READ | PROT_WRITE) {
  if (::mprotect(mapping_.data(), stack_guard_bytes, PROT_NONE) != 0) {
    fail_errno("cannot make a stack");
  }
}

void GuestStack::call(void (*function)(void*), void* argument) {
  uint8_t* const top = mapping_.data() + mapping_.size();
  if (__sanitizer_start_switch_fiber == nullptr)
    return ferry_call_on_stack(argument, function, top);
  SanitizedCall call{function, argument};
  void* saved = nullptr;
  __sanitizer_start_switch_fiber(&saved, mapping_.data(), mapping_.size());
  ferry_call_on_stack(&call, SanitizedCall::make, top);
  __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

bool GuestStack::is_overflow(const void* address) const {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(mapping_.data()) <
         stack_guard_bytes;
}

}  // namespace ferry

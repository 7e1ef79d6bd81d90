// Ends a program whose exception nothing catches, and says what was thrown.
//
// WebAssembly cannot look for a handler before it unwinds. So the report is made as the exception
// leaves the program or a thread. It then goes on to the host, which has the backtrace of its
// throw.
#include <cxxabi.h>
#include <unwind.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <typeinfo>

#include "compiler/guest/cxx/type_name.hpp"
#include "compiler/guest/start/run.h"

extern "C" {
void __ferry_report_termination() noexcept;
void* __original___cxa_begin_catch(void* exception) noexcept;
/// Runs the handler of SIGABRT. Only a program that uses signals has this.
[[gnu::weak]] void __ferry_before_abort();
}

namespace {

constexpr int exception_tag = 0;

/// The latest exception that has not been caught yet. Its `private_1` is the one before it.
thread_local _Unwind_Exception* in_flight;

/// The virtual functions of libc++abi's own base of every type_info.
struct CatchableType : std::type_info {
  virtual void unused_first() const = 0;
  virtual void unused_second() const = 0;
  virtual bool can_catch(const std::type_info* thrown, void*& object) const = 0;
};

/// The rest of the program's output comes before the report.
void begin_report(const char* text) {
  std::fflush(stdout);
  std::fputs(text, stderr);
}

void end_report(const std::type_info* type, void* object) {
  if (static_cast<const CatchableType&>(typeid(std::exception)).can_catch(type, object)) {
    std::fputs(": ", stderr);
    std::fputs(static_cast<const std::exception*>(object)->what(), stderr);
  }
  std::fputs("\n", stderr);
}

void report_current_exception() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) return begin_report("terminate called without an active exception\n");
  begin_report("terminate called after throwing ");
  __ferry::print_type_name(type->name(), stderr);
  end_report(type, abi::__cxa_current_primary_exception());
}

struct LastFrame {
  ~LastFrame() {
    if (in_flight == nullptr) return;
    abi::__cxa_begin_catch(in_flight);
    if (std::get_terminate() != __ferry_report_termination) std::terminate();
    report_current_exception();
    if (__ferry_before_abort != nullptr) __ferry_before_abort();
  }
};

}  // namespace

extern "C" {

/// As libunwind's, but it remembers the exception, and links this file into whatever may throw.
_Unwind_Reason_Code _Unwind_RaiseException(_Unwind_Exception* exception) {
  exception->private_1 = reinterpret_cast<uintptr_t>(in_flight);
  in_flight = exception;
  __builtin_wasm_throw(exception_tag, exception);
}

void* __cxa_begin_catch(void* exception) noexcept {
  if (exception == in_flight)
    in_flight = reinterpret_cast<_Unwind_Exception*>(in_flight->private_1);
  return __original___cxa_begin_catch(exception);
}

int __ferry_run_main() {
  const LastFrame frame;
  return run_program();
}

void* __ferry_call_thread(void* (*function)(void*), void* argument) {
  const LastFrame frame;
  return function(argument);
}

/// The default handler of std::terminate. If it could throw, the server would compile all of it for
/// any `new` under a `catch`, since the handler of `new` has the same type.
void __ferry_report_termination() noexcept {
  // An exception that meets a `noexcept` is still on its way.
  if (in_flight != nullptr) abi::__cxa_begin_catch(in_flight);
  report_current_exception();
  std::abort();
}

/// What a `throw` is in an object of Ferry 0.1.0, whose own handlers were compiled away.
[[noreturn]] void __ferry_throw(void* object, const std::type_info* type, const char* name) {
  begin_report("C++ exception thrown in an object of Ferry 0.1.0; compile it again to catch it: ");
  std::fputs(name, stderr);
  end_report(type, object);
  std::abort();
}
}

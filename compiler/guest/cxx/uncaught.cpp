// Ends a program whose exception nothing catches, and says what was thrown.
//
// WebAssembly cannot look for a handler before it unwinds, so there is one around the program and
// one around each thread.
#include <cxxabi.h>
#include <unwind.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <typeinfo>

#include "compiler/guest/cxx/type_name.hpp"
#include "compiler/guest/start/run.h"

namespace {

constexpr int exception_tag = 0;

thread_local _Unwind_Exception* last_thrown;

/// The rest of the program's output comes before the report.
void begin_report(const char* text) {
  std::fflush(stdout);
  std::fputs(text, stderr);
}

/// Adds the message of the exception that is being handled, if there is one.
[[noreturn]] void end_report() {
  try {
    if (abi::__cxa_current_exception_type() != nullptr) throw;
  } catch (const std::exception& exception) {
    std::fputs(": ", stderr);
    std::fputs(exception.what(), stderr);
  } catch (...) {  // Other types have no message.
  }
  std::fputs("\n", stderr);
  std::abort();
}

}  // namespace

extern "C" {

/// As libunwind's, but it remembers the exception, and links this file into whatever may throw.
_Unwind_Reason_Code _Unwind_RaiseException(_Unwind_Exception* exception) {
  last_thrown = exception;
  __builtin_wasm_throw(exception_tag, exception);
}

int __ferry_run_main() try { return run_program(); } catch (...) {
  std::terminate();
}

void* __ferry_call_thread(void* (*function)(void*), void* argument) try {
  return function(argument);
} catch (...) {
  std::terminate();
}

/// The default handler of std::terminate.
void __ferry_report_termination() {
  // An exception that meets a `noexcept` is still on its way.
  if (std::uncaught_exceptions() > 0 && last_thrown != nullptr) abi::__cxa_begin_catch(last_thrown);
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) {
    begin_report("terminate called without an active exception");
    end_report();
  }
  begin_report("terminate called after throwing ");
  __ferry::print_type_name(type->name(), stderr);
  end_report();
}

/// A caught exception may be destroyed at any time.
void* __original___cxa_begin_catch(void* exception) noexcept;
void* __cxa_begin_catch(void* exception) noexcept {
  if (exception == last_thrown) last_thrown = nullptr;
  return __original___cxa_begin_catch(exception);
}

/// What a `throw` is in an object of Ferry 0.1.0, whose own handlers were compiled away.
[[noreturn]] void __ferry_throw(void* object, std::type_info* type, const char* name) {
  begin_report("C++ exception thrown in an object of Ferry 0.1.0; compile it again to catch it: ");
  std::fputs(name, stderr);
  try {
    abi::__cxa_throw(object, type, nullptr);
  } catch (...) {
    end_report();
  }
}
}

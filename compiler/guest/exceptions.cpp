// What the C++ library lacks without exceptions or threads. A `throw` reports itself and traps.
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <typeinfo>

namespace {

/// The Itanium ABI's description of a class with one public base.
struct DerivedClass {
  const void* virtual_table;
  const char* name;
  const std::type_info* base;
};

/// Null unless the object is a std::exception by single inheritance.
const std::exception* as_exception(const void* object, const std::type_info* type) {
  while (*type != typeid(std::exception)) {
    if (std::strstr(typeid(*type).name(), "__si_class_type_info") == nullptr) return nullptr;
    type = reinterpret_cast<const DerivedClass*>(type)->base;
  }
  return static_cast<const std::exception*>(object);
}

}  // namespace

/// What the prebuilt part of libc++ calls where it would throw, as in std::stoi. Its own version
/// drops the program's buffered output, and does not end the line. A program may define its own.
[[gnu::weak]] void std::__libcpp_verbose_abort(const char* format, ...) {
  std::fflush(stdout);
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  std::fputs("\n", stderr);
  std::abort();
}

extern "C" {

#include "compiler/guest/imports.h"

int __cxa_atexit(void (*function)(void*), void* argument, void* library);

void* __cxa_allocate_exception(size_t size) noexcept { return ::operator new(size); }

[[noreturn]] void __ferry_throw(const void* object, const std::type_info* type, const char* name) {
  std::fflush(stdout);
  std::fputs("C++ exception thrown, which Ferry cannot catch: ", stderr);
  std::fputs(name, stderr);
  if (const std::exception* exception = as_exception(object, type)) {
    std::fputs(": ", stderr);
    std::fputs(exception->what(), stderr);
  }
  std::fputs("\n", stderr);
  std::abort();
}

/// No handler ever runs, so there is never an exception to throw again.
[[noreturn]] void __cxa_rethrow() { std::terminate(); }

/// Other workers than the first outlast the program. Their destructors must not run at its exit,
/// for clang's find their object by the thread that calls them.
int __cxa_thread_atexit(void (*destructor)(void*), void* object, void* library) {
  return __ferry_omp_worker() == 0 ? __cxa_atexit(destructor, object, library) : 0;
}
}

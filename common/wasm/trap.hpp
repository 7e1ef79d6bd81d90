// Traps as text.
#pragma once

#include <string_view>

#include "vm/include/ferry/types.hpp"

namespace ferry {

/// For the specification's traps, the text is that of its test suite.
constexpr std::string_view describe(Trap trap) {
  switch (trap) {
    case Trap::none:
      return "no trap";
    case Trap::unreachable:
      return "unreachable";
    case Trap::memory_out_of_bounds:
      return "out of bounds memory access";
    case Trap::table_out_of_bounds:
      return "out of bounds table access";
    case Trap::undefined_element:
      return "undefined element";
    case Trap::uninitialized_element:
      return "uninitialized element";
    case Trap::indirect_call_type_mismatch:
      return "indirect call type mismatch";
    case Trap::integer_divide_by_zero:
      return "integer divide by zero";
    case Trap::integer_overflow:
      return "integer overflow";
    case Trap::invalid_conversion_to_integer:
      return "invalid conversion to integer";
    case Trap::call_stack_exhausted:
      return "call stack exhausted";
    case Trap::c_stack_overflow:
      return "C stack overflow";
    case Trap::interrupted:
      return "interrupted";
    case Trap::exit:
      return "the program exited";
    case Trap::host_error:
      return "a host function failed";
    case Trap::null_pointer:
      return "null pointer access";
    case Trap::exception:
    case Trap::uncaught_exception:
      return "uncaught exception";
    case Trap::null_exception:
      return "null exception reference";
    case Trap::too_many_exceptions:
      return "too many different exceptions with large payloads";
    case Trap::unaligned_atomic:
      return "unaligned atomic";
    case Trap::unshared_wait:
      return "expected shared memory";
  }
  return "unknown trap";
}

}  // namespace ferry

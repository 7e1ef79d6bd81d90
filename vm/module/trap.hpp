// Why a call ended without a result.
#pragma once

#include <cstdint>
#include <string_view>

namespace ferry {

enum class Trap : uint8_t {
  none,
  unreachable,
  memory_out_of_bounds,
  table_out_of_bounds,
  undefined_element,      ///< call_indirect past the end of the table.
  uninitialized_element,  ///< call_indirect of a null entry.
  indirect_call_type_mismatch,
  integer_divide_by_zero,
  integer_overflow,
  invalid_conversion_to_integer,
  call_stack_exhausted,  ///< The limit on call depth, or on the VM's own stack.
  c_stack_overflow,      ///< The guest's stack in linear memory is full.
  interrupted,
  exit,        ///< The program asked to end. Whoever provides that import holds the status.
  host_error,  ///< A host function failed.
};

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
  }
  return "unknown trap";
}

}  // namespace ferry

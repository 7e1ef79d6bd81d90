// Works out which addresses point into a work-item's own stack, and how large that stack must be.
//
// OpenCL reaches the two kinds of memory by different instructions, and keeps a stack in registers
// only if no unknown address can point into it. A wrong answer is safe: the address then fails its
// check, and the loop goes to the threads.
#pragma once

#include <map>
#include <vector>

#include "translator/opencl/kernel_functions.hpp"

namespace ferry::opencl {

/// What a value would point at, were it an address.
enum class Origin : uint8_t {
  unset,
  shared,   ///< The program's memory.
  context,  ///< The very start of the loop's context, which is shared too.
  own,      ///< The work-item's stack.
  negated,  ///< Becomes shared when an own address is added to it.
  either,
};

/// A function for one choice of its parameters' origins.
struct Variant {
  const ir::Function* code = nullptr;
  std::vector<Origin> nodes = {};
  std::vector<Origin> results = {};
  /// With its callees.
  uint64_t stack_size = 0;
};

class AddressSpaces {
 public:
  /// With `stack_holds_addresses`, a value that is read from the stack may point into the stack.
  AddressSpaces(KernelFunctions& functions, bool stack_holds_addresses)
      : functions_(functions), stack_holds_addresses_(stack_holds_addresses) {}

  /// Throws Error if the work gets out of hand.
  const Variant& variant(uint32_t function, const std::vector<Origin>& parameters);
  /// The variant that a call node of `caller` calls. Null for an import or an obstacle.
  const Variant* callee(const Variant& caller, const ir::Node& call);

  /// Whether any variant so far stores the address of something on the stack.
  bool stores_own_address() const { return stores_own_address_; }

 private:
  bool propagate(Variant& variant);
  Origin of_operation(const Variant& variant, const ir::Node& node) const;
  void measure(Variant& variant);

  KernelFunctions& functions_;
  bool stack_holds_addresses_;
  bool stores_own_address_ = false;
  uint64_t steps_ = 0;
  std::map<std::pair<uint32_t, std::vector<Origin>>, Variant> variants_;
};

}  // namespace ferry::opencl

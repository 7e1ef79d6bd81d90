// Gives functions the attributes that keep their faults visible.
#include "compiler/pass/steps.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace ferry::pass {

using namespace llvm;

void keep_null_accesses(Module& module) {
  for (Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttr(Attribute::NullPointerIsValid);
  }
}

void check_dynamic_frames(Module& module) {
  const auto is_dynamic = [](const Instruction& instruction) {
    const auto* variable = dyn_cast<AllocaInst>(&instruction);
    return variable != nullptr && !variable->isStaticAlloca();
  };
  for (Function& function : module) {
    if (any_of(instructions(function), is_dynamic)) function.addFnAttr(Attribute::NoRedZone);
  }
}

}  // namespace ferry::pass

// Takes the red zone from each function that has a variable-length array or calls alloca.
#include "compiler/pass/dynamic_frames.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace ferry::pass {

using namespace llvm;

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

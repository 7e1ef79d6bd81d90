// Lets a longjmp pass C++ frames without running their cleanups, as it does on Linux.
#include "compiler/pass/steps.hpp"

#include <llvm/IR/IRBuilder.h>

namespace ferry::pass {

using namespace llvm;

void let_jumps_pass_cleanups(Module& module) {
  for (Function& function : module) {
    if (!function.hasPersonalityFn()) continue;
    for (BasicBlock& block : function) {
      auto* pad = dyn_cast<CleanupPadInst>(block.getFirstNonPHIIt());
      if (pad == nullptr) continue;
      IRBuilder<> builder(pad->getNextNode());
      builder.CreateCall(module.getOrInsertFunction("__ferry_resume_jump", builder.getVoidTy()), {},
                         OperandBundleDef("funclet", pad));
    }
  }
}

}  // namespace ferry::pass

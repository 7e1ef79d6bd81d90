// Acts on the attributes of ferry.h.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Turns them into facts. Private variables are also registered with the VM before `main`.
void apply_annotations(llvm::Module& module);

}  // namespace ferry::pass

// What a Linux linker accepts and WebAssembly's does not.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Makes common symbols weak, and lets `main` return nothing or take the environment.
void adapt_linkage(llvm::Module& module);

}  // namespace ferry::pass

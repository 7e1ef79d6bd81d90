// Atomics and thread-local variables, which the backend would silently make ordinary.
//
// Both become calls of `ferry.omp` imports. A program without a parallel region is linked with
// plain definitions of those, and so imports none of them.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Each variable becomes an array with one copy for every possible worker.
void lower_thread_locals(llvm::Module& module);

void lower_atomics(llvm::Module& module);

}  // namespace ferry::pass

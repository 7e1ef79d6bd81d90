// Keeps LLVM from hiding two faults that must trap by name: a null pointer and a full stack.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// LLVM removes an access through a pointer that it knows to be null, and the path to it. This
/// forbids that. Clang's flag for it would also add a test to every placement `new`.
void keep_null_accesses(llvm::Module& module);

/// LLVM lets a function that makes no call leave the stack pointer alone, even if it has a
/// variable-length array. This forbids that, and must come after all inlining.
void check_dynamic_frames(llvm::Module& module);

}  // namespace ferry::pass

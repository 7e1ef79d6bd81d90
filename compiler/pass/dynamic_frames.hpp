// Makes a frame of variable size show in the stack pointer, where its overflow is caught.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// LLVM lets a function that makes no call leave the stack pointer alone, even if it has a
/// variable-length array. This forbids that, and must come after all inlining.
void check_dynamic_frames(llvm::Module& module);

}  // namespace ferry::pass

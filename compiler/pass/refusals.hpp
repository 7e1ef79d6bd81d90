// Names what a program uses and Ferry lacks, at its place in the source.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Reports an error for each use, and returns whether there was any.
bool refuse_unsupported(llvm::Module& module);

}  // namespace ferry::pass

// Takes the divisions out of the iterations of a loop with a `collapse` clause.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Clang finds each counter by dividing the iteration number. Afterwards that is done once for each
/// row, and the row is an inner loop that a C compiler can vectorise.
void restore_inner_loops(llvm::Module& module);

}  // namespace ferry::pass

// Tells whether a parallel region does the same work with a team of any size.
#pragma once

#include <llvm/IR/Function.h>

namespace ferry::pass {

/// Whether all that `region` does is done in its loops, sections and single or master blocks, and
/// no thread carries private state through those. Clang's calls for them must still be there.
/// The server itself finds the regions that ask about the team or use threadprivate variables.
bool suits_any_team(llvm::Function& region);

}  // namespace ferry::pass

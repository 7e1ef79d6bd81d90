// Makes untied tasks as cheap as tied ones. The runtime never moves a task that has started.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Each then runs in one piece, with its local variables in its frame.
void tie_untied_tasks(llvm::Module& module);

}  // namespace ferry::pass

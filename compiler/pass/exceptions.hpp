// C++ exceptions, which WebAssembly 2.0 cannot unwind.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// Makes `throw` trap with the exception's type, and deletes every handler, warning of the user's.
/// No `invoke` is left.
void remove_exceptions(llvm::Module& module);

}  // namespace ferry::pass

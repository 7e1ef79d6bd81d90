// Lowers the calls that clang makes for OpenMP, which are those of LLVM's libomp, to the imports
// of common/wasm/openmp_abi.hpp and the guest runtime.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// The module has passed `refuse_unsupported` and `remove_exceptions`, and has not been optimised:
/// every variable is still in memory, so control flow can be redirected freely.
void lower_openmp(llvm::Module& module);

}  // namespace ferry::pass

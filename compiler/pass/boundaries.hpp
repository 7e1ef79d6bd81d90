// Keeps heavy functions whole, so that their calls can be offloaded.
#pragma once

#include <llvm/IR/PassManager.h>

namespace ferry::pass {

/// A function of the user's that loops or recurses, itself or through a callee, is never inlined
/// and keeps its parameters, unless its work is provably too little to be worth any trip.
void keep_boundaries(llvm::Module& module, llvm::FunctionAnalysisManager& analyses);

}  // namespace ferry::pass

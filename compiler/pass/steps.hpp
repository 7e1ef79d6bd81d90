// The steps of the pass, each in a source of its own. plugin.cpp says when each runs.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>

namespace ferry::pass {

/// Reports each use of something that Ferry lacks, at its place in the source. Returns whether
/// there was any.
bool refuse_unsupported(llvm::Module& module);

/// Makes `throw` trap with the exception's type, and deletes every handler, warning of the user's.
/// No `invoke` is left.
void remove_exceptions(llvm::Module& module);

/// Makes common symbols weak, and lets `main` return nothing or take the environment.
void adapt_linkage(llvm::Module& module);

/// Turns the attributes of ferry.h into facts. Private variables are also registered with the VM
/// before `main`.
void apply_annotations(llvm::Module& module);

/// Lowers clang's calls of libomp to the imports of openmp_abi.hpp and the guest runtime.
/// The module has passed `refuse_unsupported` and `remove_exceptions`, and has not been optimised:
/// every variable is still in memory, so control flow can be redirected freely.
void lower_openmp(llvm::Module& module);

/// The backend would silently make thread-local variables and atomics ordinary. These two turn
/// them into calls of `ferry.omp` imports, which a program without a parallel region defines
/// plainly. Each variable becomes an array with one copy for every possible worker.
void lower_thread_locals(llvm::Module& module);
void lower_atomics(llvm::Module& module);

/// LLVM removes an access through a pointer that it knows to be null, and the path to it. This
/// forbids that. Clang's flag for it would also add a test to every placement `new`.
void keep_null_accesses(llvm::Module& module);

/// LLVM lets a function that makes no call leave the stack pointer alone, even if it has a
/// variable-length array. This forbids that, and must come after all inlining.
void check_dynamic_frames(llvm::Module& module);

/// A function of the user's that loops or recurses, itself or through a callee, is never inlined
/// and keeps its parameters, unless its work is provably too little to be worth any trip.
void keep_boundaries(llvm::Module& module, llvm::FunctionAnalysisManager& analyses);

}  // namespace ferry::pass

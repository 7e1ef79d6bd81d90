// The steps of the pass, each in a source of its own. plugin.cpp says when each runs.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>

namespace ferry::pass {

/// Reports each use of something that Ferry lacks, at its place in the source. Returns whether
/// there was any.
bool refuse_unsupported(llvm::Module& module);

/// An exception that leaves `function` ends the program, but clang does not catch it first. This
/// does, so that std::terminate can say what was thrown.
void name_escaping_exceptions(llvm::Function& function);

/// A call in a handler or a cleanup must name its pad, or the backend deletes it. This completes
/// the calls that the other steps have added.
void join_funclets(llvm::Module& module);

/// A longjmp is an exception, and a cleanup catches all of those. It would destroy even the objects
/// of the function that called setjmp. So each cleanup first calls the runtime, which throws a jump
/// on. This must come after all optimisation, which would merge or move the pads.
void let_jumps_pass_cleanups(llvm::Module& module);

/// Makes common symbols weak, and lets `main` return nothing or take the environment.
void adapt_linkage(llvm::Module& module);

/// Gives an object that has constructors or destructors the symbol of constructor_marks.hpp.
void mark_constructors(llvm::Module& module);

/// Turns the attributes of ferry.h into facts. Private variables are also registered with the VM
/// before `main`.
void apply_annotations(llvm::Module& module);

/// Lowers clang's calls of libomp to the imports of openmp_abi.hpp and the guest runtime.
/// The module has passed `refuse_unsupported`, and has not been optimised: every
/// variable is still in memory, so control flow can be redirected freely.
void lower_openmp(llvm::Module& module);

/// A server gives a region a team of another size only if the region cannot tell, which it learns
/// from the imports that the region may call. So each function that uses a thread-local variable,
/// `errno` or its thread's identity gets a call that leads to `worker`, and that never runs. This
/// must come after inlining.
void mark_thread_local_uses(llvm::Module& module);

/// Turns atomic instructions into calls of `ferry.omp` imports, which a program without a parallel
/// region defines itself. A serial program then needs no more than WebAssembly 2.0.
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

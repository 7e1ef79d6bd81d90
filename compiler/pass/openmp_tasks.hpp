// Lowers `task` and `taskloop`, with their dependences and reductions.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

inline constexpr llvm::StringLiteral allocate_call = "__kmpc_omp_task_alloc";
/// The same, for `target nowait`.
inline constexpr llvm::StringLiteral allocate_target_call = "__kmpc_omp_target_task_alloc";
inline constexpr llvm::StringLiteral submit_call = "__kmpc_omp_task";

/// A task that the scheduler does not queue has its data in the creator's frame, and is a direct
/// call. Untied tasks become tied ones, as OpenMP allows.
void lower_tasks(llvm::Module& module);

}  // namespace ferry::pass

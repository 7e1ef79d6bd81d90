// Decides how many loops of a directive's nest the threads share, and makes the rest plain loops.
#pragma once

#include "compiler/frontend/ast_builder.hpp"

namespace ferry::frontend {

/// The loops that a directive applies to, outermost first. Empty under `tile` or `unroll`.
llvm::SmallVector<clang::Stmt*> loops_of(clang::OMPLoopDirective& directive);

/// Only a rectangular nest has iterations that can be numbered by multiplying. So sharing stops at
/// a loop whose header depends on those around it, or that has statements beside it. It is zero if
/// the directive's clauses need the numbers of all the iterations, and those cannot be had.
unsigned shareable_depth(const clang::ASTContext& context, clang::OMPLoopDirective& directive,
                         llvm::ArrayRef<clang::Stmt*> loops);

/// Whether the directive gives its last value to the counter of one of `loops`, its innermost.
bool keeps_last_counter(const clang::OMPLoopDirective& directive,
                        llvm::ArrayRef<clang::Stmt*> loops);

/// One thread runs a nest with `ordered(n)` in order, so this removes its `ordered depend`s.
void drop_iteration_dependences(const AstBuilder& builder, clang::OMPLoopDirective& directive);

/// Makes the loops from `depth` inwards run as they are written, within one iteration of the rest.
/// With a depth of zero, one thread runs the whole nest. The iterations must then be renumbered.
void run_inner_loops_serially(AstBuilder& builder, clang::OMPLoopDirective& directive,
                              llvm::ArrayRef<clang::Stmt*> loops, unsigned depth);

clang::Stmt* body_of(clang::Stmt& loop);
void set_body(clang::Stmt& loop, clang::Stmt* body);

}  // namespace ferry::frontend

// Corrects the starting values of reductions, and writes out the steps of a `scan`.
#pragma once

#include "compiler/frontend/ast_builder.hpp"

namespace ferry::frontend {

/// Clang starts each thread's `min` or `max` at the largest finite number, which then wins over an
/// infinity in the data.
void start_extremes_at_infinity(const clang::ASTContext& context,
                                const clang::OMPExecutableDirective& directive);

/// Takes the `scan` directive, if there is one, out of `innermost`. What remains computes the scan
/// when one thread runs the iterations in order, on the variables themselves.
void expand_scan(const AstBuilder& builder, const clang::OMPLoopDirective& directive,
                 clang::Stmt& innermost);

}  // namespace ferry::frontend

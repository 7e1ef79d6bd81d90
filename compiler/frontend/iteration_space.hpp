// Replaces the expressions by which clang numbers a nest's iterations and finds their counters.
#pragma once

#include "compiler/frontend/ast_builder.hpp"

namespace ferry::frontend {

/// Whether clang's own numbering of a rectangular nest is right for all values of its bounds.
bool is_numbered_rightly(const AstBuilder& builder, clang::OMPLoopDirective& directive,
                         llvm::ArrayRef<clang::Stmt*> loops);

/// `shared` are the outer loops of the nest, which are rectangular. With none, there is one
/// iteration.
void renumber_iterations(AstBuilder& builder, clang::OMPLoopDirective& directive,
                         llvm::ArrayRef<clang::Stmt*> shared);

}  // namespace ferry::frontend

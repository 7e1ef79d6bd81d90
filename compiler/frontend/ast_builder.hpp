// Makes the expressions, variables and statements that the corrections put into clang's tree.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/StmtOpenMP.h>
#include <llvm/ADT/SmallPtrSet.h>

namespace ferry::frontend {

/// What it makes has the place of one directive in the source. Clang's semantic analysis is over by
/// now, so every conversion is explicit.
class AstBuilder {
 public:
  AstBuilder(clang::ASTContext& context, const clang::OMPLoopDirective& directive);

  clang::ASTContext& context() const { return context_; }
  clang::QualType integer_type(uint64_t bits, bool is_signed) const;

  clang::Expr* number(uint64_t value, clang::QualType type) const;
  /// An expression without effect.
  clang::Expr* nothing() const;
  /// From one arithmetic type to another.
  clang::Expr* convert(clang::Expr* value, clang::QualType type) const;
  /// `right` is converted to the type of `left`.
  clang::Expr* binary(clang::Expr* left, clang::BinaryOperatorKind kind, clang::Expr* right) const;
  clang::Expr* binary(clang::Expr* left, clang::BinaryOperatorKind kind, uint64_t right) const;
  clang::Expr* negate(clang::Expr* value) const;
  clang::Expr* choose(clang::Expr* condition, clang::Expr* yes, clang::Expr* no) const;

  /// A local variable, which nothing declares yet.
  clang::Expr* variable(llvm::StringRef name, clang::QualType type,
                        clang::Expr* initial = nullptr) const;
  /// Names the copy that the directive makes of a variable, even of a global one.
  clang::Expr* private_copy(const clang::Expr* variable) const;
  clang::Expr* read(clang::Expr* variable) const;
  clang::Expr* assign(clang::Expr* variable, clang::Expr* value) const;

  /// A variable that is declared ahead of the loop.
  clang::Expr* declared_ahead(clang::QualType type, clang::Expr* initial = nullptr);
  /// Has `value` computed once, ahead of the loop, and returns an expression for the result.
  clang::Expr* compute_once(clang::Expr* value);
  /// The declarations that those two have made, in order.
  llvm::ArrayRef<clang::Stmt*> computed() const { return computed_; }

  clang::Stmt* declare(clang::Decl* variable) const;
  clang::CompoundStmt* block(llvm::ArrayRef<clang::Stmt*> statements) const;
  /// A `for` statement with an empty header.
  clang::Stmt* bare_loop(clang::Stmt* body) const;

 private:
  clang::ASTContext& context_;
  clang::DeclContext* scope_;
  clang::SourceLocation place_;
  llvm::SmallVector<clang::Stmt*> computed_;
};

/// The variable that `reference` names, or null if it is any other expression.
clang::VarDecl* variable_of(const clang::Expr* reference);

/// Calls `visit` on `root` and all that it holds, parents first.
void walk(clang::Stmt* root, llvm::function_ref<void(clang::Stmt&)> visit);

/// Clang hands out the lists of a directive only for reading.
template <typename T>
llvm::MutableArrayRef<T> editable(llvm::ArrayRef<T> list) {
  return {const_cast<T*>(list.data()), list.size()};
}

}  // namespace ferry::frontend

// Reads the header of a `for` loop with an integer counter, and counts its iterations.
#pragma once

#include <optional>

#include "compiler/frontend/ast_builder.hpp"

namespace ferry::frontend {

/// The variable, or the member of `this`, that `name` stands for, even through one of the aliases
/// that clang makes for members. Null for any other expression.
const clang::Decl* named_by(const clang::Expr* name);

/// The values that a counter takes: `first`, `first + step` and so on, modulo the counter's width.
struct Progression {
  clang::Expr* first;
  clang::Expr* step;
  clang::Expr* has_iterations;
  clang::Expr* count;  ///< Right only if `has_iterations`.

  clang::Expr* value_at(const AstBuilder& builder, clang::Expr* index) const;
};

/// for (counter = first; counter RELATION bound; counter += step), or with `-=`.
struct LoopHeader {
  /// Nothing for a loop over pointers or iterators.
  static std::optional<LoopHeader> read(const AstBuilder& builder, clang::Stmt& loop,
                                        const clang::Expr* counter);

  /// Whether the loop counts up by one, in one type, from a start that is not a negative constant.
  /// Clang's count of any other loop can overflow, or be cut to the counter's type.
  bool is_plain(const clang::ASTContext& context) const;

  /// Agrees with the serial loop whenever that ends.
  Progression evaluate(AstBuilder& builder) const;

  clang::Expr* first = nullptr;  ///< Has the counter's type.
  clang::BinaryOperatorKind relation = clang::BO_LT;
  clang::Expr* bound = nullptr;  ///< Has the type in which the two are compared.
  clang::Expr* step = nullptr;
  bool subtracts = false;
};

}  // namespace ferry::frontend

// Thin wrappers of the constructors of clang's nodes.
#include "compiler/frontend/ast_builder.hpp"

#include <clang/AST/ExprCXX.h>

namespace ferry::frontend {

using namespace clang;

AstBuilder::AstBuilder(ASTContext& context, const OMPLoopDirective& directive)
    : context_(context),
      scope_(variable_of(directive.getIterationVariable())->getDeclContext()),
      place_(directive.getBeginLoc()) {}

QualType AstBuilder::integer_type(uint64_t bits, bool is_signed) const {
  return context_.getIntTypeForBitwidth(bits, is_signed);
}

Expr* AstBuilder::number(uint64_t value, QualType type) const {
  return convert(
      IntegerLiteral::Create(context_, llvm::APInt(64, value), integer_type(64, false), place_),
      type);
}

Expr* AstBuilder::nothing() const { return number(0, context_.IntTy); }

Expr* AstBuilder::convert(Expr* value, QualType type) const {
  if (context_.hasSameUnqualifiedType(value->getType(), type)) return value;
  const CastKind kind = type->isFloatingType()               ? CK_IntegralToFloating
                        : value->getType()->isFloatingType() ? CK_FloatingToIntegral
                                                             : CK_IntegralCast;
  return ImplicitCastExpr::Create(context_, type.getUnqualifiedType(), kind, value, nullptr,
                                  VK_PRValue, {});
}

Expr* AstBuilder::binary(Expr* left, BinaryOperatorKind kind, Expr* right) const {
  const bool is_test = BinaryOperator::isComparisonOp(kind) || BinaryOperator::isLogicalOp(kind);
  return BinaryOperator::Create(context_, left, convert(right, left->getType()), kind,
                                is_test ? context_.getLogicalOperationType() : left->getType(),
                                VK_PRValue, OK_Ordinary, place_, {});
}

Expr* AstBuilder::binary(Expr* left, BinaryOperatorKind kind, uint64_t right) const {
  return binary(left, kind, number(right, left->getType()));
}

Expr* AstBuilder::negate(Expr* value) const {
  return binary(number(0, value->getType()), BO_Sub, value);
}

Expr* AstBuilder::choose(Expr* condition, Expr* yes, Expr* no) const {
  return new (context_)
      ConditionalOperator(condition, place_, yes, place_, convert(no, yes->getType()),
                          yes->getType(), VK_PRValue, OK_Ordinary);
}

Expr* AstBuilder::variable(StringRef name, QualType type, Expr* initial) const {
  VarDecl* declared = VarDecl::Create(context_, scope_, place_, place_, &context_.Idents.get(name),
                                      type, context_.getTrivialTypeSourceInfo(type), SC_None);
  declared->setImplicit();
  declared->setIsUsed();
  if (initial != nullptr) declared->setInit(convert(initial, type));
  return DeclRefExpr::Create(context_, {}, {}, declared, false, place_, type, VK_LValue);
}

Expr* AstBuilder::private_copy(const Expr* variable) const {
  return DeclRefExpr::Create(context_, {}, {}, variable_of(variable),
                             /*RefersToEnclosingVariableOrCapture=*/true, place_,
                             variable->getType(), VK_LValue);
}

Expr* AstBuilder::read(Expr* variable) const {
  return ImplicitCastExpr::Create(context_, variable->getType().getUnqualifiedType(),
                                  CK_LValueToRValue, variable, nullptr, VK_PRValue, {});
}

Expr* AstBuilder::assign(Expr* variable, Expr* value) const {
  const QualType type = variable->getType();
  return BinaryOperator::Create(context_, variable, convert(value, type), BO_Assign, type,
                                context_.getLangOpts().CPlusPlus ? VK_LValue : VK_PRValue,
                                OK_Ordinary, place_, {});
}

Expr* AstBuilder::declared_ahead(QualType type, Expr* initial) {
  Expr* result = variable(".omp.value", type, initial);
  computed_.push_back(declare(variable_of(result)));
  return result;
}

Expr* AstBuilder::compute_once(Expr* value) {
  return value->isEvaluatable(context_) ? value : read(declared_ahead(value->getType(), value));
}

Stmt* AstBuilder::declare(Decl* variable) const {
  return new (context_) DeclStmt(DeclGroupRef(variable), place_, place_);
}

CompoundStmt* AstBuilder::block(ArrayRef<Stmt*> statements) const {
  return CompoundStmt::Create(context_, statements, {}, place_, place_);
}

Stmt* AstBuilder::bare_loop(Stmt* body) const {
  return new (context_)
      ForStmt(context_, nullptr, nullptr, nullptr, nullptr, body, place_, place_, place_);
}

VarDecl* variable_of(const Expr* reference) {
  const auto* name = dyn_cast<DeclRefExpr>(reference->IgnoreParenImpCasts());
  const auto* variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  return variable != nullptr ? const_cast<VarDecl*>(variable->getCanonicalDecl()) : nullptr;
}

void walk(Stmt* root, llvm::function_ref<void(Stmt&)> visit) {
  // Generated code has expressions that are too deep for recursion.
  for (SmallVector<Stmt*> pending{root}; !pending.empty();) {
    Stmt* next = pending.pop_back_val();
    if (next == nullptr) continue;
    visit(*next);
    if (auto* region = dyn_cast<CapturedStmt>(next)) pending.push_back(region->getCapturedStmt());
    // A lambda's body is a function of its own.
    if (auto* lambda = dyn_cast<LambdaExpr>(next)) {
      llvm::append_range(pending, lambda->capture_inits());
    } else {
      llvm::append_range(pending, next->children());
    }
  }
}

}  // namespace ferry::frontend

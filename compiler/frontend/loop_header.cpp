// Clang has checked that the loop has OpenMP's canonical form. Counting is in unsigned types, and
// never forms a value beyond the distance from the start to the bound.
#include "compiler/frontend/loop_header.hpp"

#include <clang/AST/DeclOpenMP.h>
#include <clang/AST/ExprCXX.h>

namespace ferry::frontend {

using namespace clang;

namespace {

BinaryOperator* as_binary(Stmt* statement) {
  auto* expression = dyn_cast<Expr>(statement);
  return expression != nullptr ? dyn_cast<BinaryOperator>(expression->IgnoreParenImpCasts())
                               : nullptr;
}

Expr* start_of(ForStmt& loop) {
  if (auto* declaration = dyn_cast<DeclStmt>(loop.getInit())) {
    return cast<VarDecl>(declaration->getSingleDecl())->getInit();
  }
  const BinaryOperator* assignment = as_binary(loop.getInit());
  return assignment != nullptr ? assignment->getRHS() : nullptr;
}

void read_test(LoopHeader& header, ForStmt& loop, const Decl* counter) {
  const BinaryOperator* test = as_binary(loop.getCond());
  if (test == nullptr) return;
  if (named_by(test->getLHS()) == counter) {
    header.relation = test->getOpcode();
    header.bound = test->getRHS();
  } else if (named_by(test->getRHS()) == counter) {
    header.relation = BinaryOperator::reverseComparisonOp(test->getOpcode());
    header.bound = test->getLHS();
  }
}

void read_step(const AstBuilder& builder, LoopHeader& header, ForStmt& loop, const Decl* counter) {
  if (const auto* unary = dyn_cast<UnaryOperator>(loop.getInc()->IgnoreParenImpCasts())) {
    header.step = builder.number(1, builder.context().IntTy);
    header.subtracts = unary->isDecrementOp();
    return;
  }
  const BinaryOperator* change = as_binary(loop.getInc());
  if (change != nullptr && change->getOpcode() == BO_Assign) change = as_binary(change->getRHS());
  if (change == nullptr) return;
  header.step = named_by(change->getLHS()) == counter ? change->getRHS() : change->getLHS();
  header.subtracts = change->getOpcode() == BO_Sub || change->getOpcode() == BO_SubAssign;
}

std::optional<llvm::APSInt> constant_value(const ASTContext& context, const Expr* value) {
  Expr::EvalResult result;
  if (!value->EvaluateAsInt(result, context)) return std::nullopt;
  return result.Val.getInt();
}

}  // namespace

const Decl* named_by(const Expr* name) {
  const VarDecl* variable = variable_of(name);
  if (isa_and_nonnull<OMPCapturedExprDecl>(variable)) name = variable->getInit();
  const auto* member = dyn_cast<MemberExpr>(name->IgnoreParenImpCasts());
  const bool is_own =
      member != nullptr && isa<CXXThisExpr>(member->getBase()->IgnoreParenImpCasts());
  return is_own ? member->getMemberDecl()->getCanonicalDecl() : variable;
}

Expr* Progression::value_at(const AstBuilder& builder, Expr* index) const {
  return builder.binary(builder.convert(first, step->getType()), BO_Add,
                        builder.binary(step, BO_Mul, index));
}

std::optional<LoopHeader> LoopHeader::read(const AstBuilder& builder, Stmt& loop,
                                           const Expr* counter) {
  auto* statement = dyn_cast<ForStmt>(&loop);
  if (statement == nullptr || !counter->getType()->isIntegerType()) return std::nullopt;
  LoopHeader header{.first = start_of(*statement)};
  read_test(header, *statement, named_by(counter));
  read_step(builder, header, *statement, named_by(counter));
  const auto is_usable = [&](const Expr* part) {
    return part != nullptr && part->getType()->isRealType() &&
           builder.context().getTypeSize(part->getType()) <= 128;
  };
  if (!is_usable(header.first) || !is_usable(header.bound) || !is_usable(header.step)) {
    return std::nullopt;
  }
  return header;
}

bool LoopHeader::is_plain(const ASTContext& context) const {
  const auto start = constant_value(context, first);
  const auto stride = constant_value(context, step);
  return (relation == BO_LT || relation == BO_LE) && !subtracts && stride && *stride == 1 &&
         context.hasSameUnqualifiedType(first->getType(), bound->getType()) &&
         context.getTypeSize(first->getType()) <= 64 && !(start && start->isNegative());
}

Progression LoopHeader::evaluate(AstBuilder& builder) const {
  const ASTContext& context = builder.context();
  const uint64_t counter_bits = context.getTypeSize(first->getType());
  const uint64_t bits = std::max(counter_bits, context.getTypeSize(step->getType()));
  const QualType wide = builder.integer_type(bits, false);

  Expr* start = builder.compute_once(first);
  Expr* limit = builder.compute_once(bound);
  Expr* change = builder.convert(step, wide);
  change = builder.compute_once(subtracts ? builder.negate(change) : change);
  const auto passes_test = [&](Expr* value) {
    return builder.binary(builder.convert(value, limit->getType()), relation, limit);
  };
  // Under `!=`, only the step tells the direction.
  Expr* ascends = relation == BO_NE
                      ? builder.binary(builder.convert(change, builder.integer_type(bits, true)),
                                       BO_GT, uint64_t{0})
                      : builder.number(relation == BO_LT || relation == BO_LE, context.IntTy);
  const auto forwards = [&](Expr* difference) {
    return builder.choose(ascends, difference, builder.negate(difference));
  };

  Expr* end = builder.convert(limit, first->getType());
  Expr* distance =
      forwards(builder.binary(builder.convert(end, wide), BO_Sub, builder.convert(start, wide)));
  distance =
      builder.convert(builder.convert(distance, builder.integer_type(counter_bits, false)), wide);
  // Rounding a fractional bound may move it to either side of the test.
  Expr* includes_end = limit->getType()->isFloatingType()
                           ? passes_test(end)
                           : builder.number(relation == BO_LE || relation == BO_GE, context.IntTy);
  distance = builder.choose(includes_end, distance, builder.binary(distance, BO_Sub, 1));
  // A loop without iterations may have a step of zero.
  Expr* stride = builder.choose(builder.binary(change, BO_EQ, uint64_t{0}), builder.number(1, wide),
                                forwards(change));
  Expr* count = builder.binary(builder.binary(distance, BO_Div, stride), BO_Add, 1);
  return {
      start, change, passes_test(start),
      builder.convert(count, builder.integer_type(std::max<uint64_t>(counter_bits, 32), false))};
}

}  // namespace ferry::frontend

// For each item of a `reduction` clause, clang keeps a private variable that starts at the
// operator's identity, and an expression that combines two stand-ins as `left = left OP right`.
#include "compiler/frontend/reductions.hpp"

#include "compiler/frontend/loop_nest.hpp"

namespace ferry::frontend {

using namespace clang;

namespace {

/// What goes around the phase of an iteration that gives the scan its input.
struct InputPhase {
  SmallVector<Stmt*> before;
  SmallVector<Stmt*> after;
};

/// The phase sees the identity, so it may assign its input as well as combine it.
InputPhase input_phase(const AstBuilder& builder, const OMPLoopDirective& directive) {
  InputPhase phase;
  for (const OMPReductionClause* read_only : directive.getClausesOfKind<OMPReductionClause>()) {
    auto& clause = const_cast<OMPReductionClause&>(*read_only);
    for (const auto [item, left, right, combine] : llvm::zip(
             clause.varlist(), clause.lhs_exprs(), clause.rhs_exprs(), clause.reduction_ops())) {
      // Arrays and the user's own reductions simply accumulate, as in the serial loop.
      if (!isa<DeclRefExpr>(item) || !item->getType()->isArithmeticType() ||
          isa<CallExpr>(combine->IgnoreImplicit())) {
        continue;
      }
      phase.before.append({builder.declare(variable_of(left)), builder.declare(variable_of(right)),
                           builder.assign(left, builder.read(item)),
                           builder.assign(item, builder.read(right))});
      phase.after.append({builder.assign(right, builder.read(item)), combine,
                          builder.assign(item, builder.read(left))});
    }
  }
  return phase;
}

/// Leaves the variables shared. An empty clause takes the place of each, to declare the aliases
/// through which the loop reaches members.
void drop_reduction_clauses(const AstBuilder& builder, const OMPLoopDirective& directive) {
  for (OMPClause*& clause : editable(directive.clauses())) {
    if (auto* reduction = dyn_cast<OMPReductionClause>(clause)) {
      clause = OMPFirstprivateClause::Create(builder.context(), {}, {}, {}, {}, {}, {},
                                             reduction->getPreInitStmt());
    }
  }
}

}  // namespace

void start_extremes_at_infinity(const ASTContext& context,
                                const OMPExecutableDirective& directive) {
  // Under -ffast-math the optimiser takes an infinity for undefined.
  if (context.getLangOpts().NoHonorInfs) return;
  for (const OMPReductionClause* clause : directive.getClausesOfKind<OMPReductionClause>()) {
    for (const Expr* copy : clause->privates()) {
      Expr* start = variable_of(copy)->getInit();
      auto* literal =
          start != nullptr ? dyn_cast<FloatingLiteral>(start->IgnoreImplicit()) : nullptr;
      if (literal == nullptr || !literal->getValue().isLargest()) continue;
      literal->setValue(context, llvm::APFloat::getInf(literal->getSemantics(),
                                                       literal->getValue().isNegative()));
    }
  }
}

void expand_scan(const AstBuilder& builder, const OMPLoopDirective& directive, Stmt& innermost) {
  auto* body = dyn_cast<CompoundStmt>(body_of(innermost));
  if (body == nullptr) return;
  Stmt** scan = llvm::find_if(body->body(), llvm::IsaPred<OMPScanDirective>);
  if (scan == body->body_end()) return;

  const InputPhase input = input_phase(builder, directive);
  const bool input_is_first = cast<OMPScanDirective>(*scan)->hasClausesOfKind<OMPInclusiveClause>();
  SmallVector<Stmt*> statements;
  const auto add_phase = [&](Stmt** begin, Stmt** end, bool is_input) {
    if (is_input) statements.append(input.before);
    statements.append(begin, end);
    if (is_input) statements.append(input.after);
  };
  add_phase(body->body_begin(), scan, input_is_first);
  add_phase(scan + 1, body->body_end(), !input_is_first);
  set_body(innermost, builder.block(statements));
  drop_reduction_clauses(builder, directive);
}

}  // namespace ferry::frontend

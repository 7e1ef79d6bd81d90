// Clang's code generator skips as many `for` headers as `collapse` says. A loop that is to run as
// written is therefore put inside an empty header, which is skipped in its place.
#include "compiler/frontend/loop_nest.hpp"

#include <clang/AST/StmtCXX.h>

#include "compiler/frontend/loop_header.hpp"

namespace ferry::frontend {

using namespace clang;

namespace {

using Variables = llvm::SmallPtrSet<const Decl*, 8>;

/// Whether `body` holds nothing but `inner` and declarations, which are added to `declared`.
bool only_declares(const ASTContext& context, Stmt* body, const Stmt* inner, Variables& declared) {
  if (auto* block = dyn_cast<CompoundStmt>(body)) {
    return llvm::all_of(block->body(),
                        [&](Stmt* part) { return only_declares(context, part, inner, declared); });
  }
  if (auto* declaration = dyn_cast<DeclStmt>(body)) {
    declared.insert(declaration->decl_begin(), declaration->decl_end());
    return llvm::none_of(declaration->children(), [&](const Stmt* initial) {
      return cast<Expr>(initial)->HasSideEffects(context, /*IncludePossibleEffects=*/false);
    });
  }
  return body == inner || isa<NullStmt>(body);
}

void walk_header(Stmt& loop, llvm::function_ref<void(Stmt&)> visit) {
  for (Stmt* part : loop.children()) {
    if (part != body_of(loop)) walk(part, visit);
  }
}

bool header_mentions(Stmt& loop, const Variables& variables) {
  bool found = false;
  walk_header(loop, [&](Stmt& node) {
    const auto* name = dyn_cast<DeclRefExpr>(&node);
    if (name == nullptr || name->isNonOdrUse() == NOUR_Constant) return;
    const Decl* named = name->getDecl()->getCanonicalDecl();
    if (const auto* binding = dyn_cast<BindingDecl>(named)) named = binding->getDecomposedDecl();
    found |= variables.contains(named);
  });
  return found;
}

/// Clang read the header before it knew that the counter is private. So a counter that is a global
/// or a member is still the original there.
void count_in_private_copy(const AstBuilder& builder, Stmt& loop, const Expr* counter) {
  walk_header(loop, [&](Stmt& node) {
    for (Stmt*& child : node.children()) {
      if (isa_and_nonnull<DeclRefExpr, MemberExpr>(child) &&
          named_by(cast<Expr>(child)) == named_by(counter)) {
        child = builder.private_copy(counter);
      }
    }
  });
}

/// Clang takes a pointer or iterator under `!=` to go backwards if its step is a variable.
bool hides_direction(Stmt& loop, const Expr* counter) {
  auto* header = dyn_cast<ForStmt>(&loop);
  if (header == nullptr || counter->getType()->isIntegerType()) return false;
  const Expr* test = header->getCond()->IgnoreUnlessSpelledInSource();
  const auto* built_in = dyn_cast<BinaryOperator>(test);
  const auto* overloaded = dyn_cast<CXXOperatorCallExpr>(test);
  const auto* rewritten = dyn_cast<CXXRewrittenBinaryOperator>(test);
  const bool is_unequal = (built_in && built_in->getOpcode() == BO_NE) ||
                          (overloaded && overloaded->getOperator() == OO_ExclaimEqual) ||
                          (rewritten && rewritten->getOperator() == BO_NE);
  bool has_variable = false;
  walk(header->getInc(), [&](Stmt& node) {
    if (!isa<DeclRefExpr, MemberExpr>(node)) return;
    const Decl* named = named_by(cast<Expr>(&node));
    has_variable |= named != nullptr && named != named_by(counter);
  });
  return is_unequal && has_variable;
}

bool declares_counter(const Stmt* loop) {
  return isa<CXXForRangeStmt>(loop) || isa<DeclStmt>(cast<ForStmt>(loop)->getInit());
}

bool has_scan(const OMPLoopDirective& directive) {
  return llvm::any_of(directive.getClausesOfKind<OMPReductionClause>(), [](const auto* clause) {
    return clause->getModifier() == OMPC_REDUCTION_inscan;
  });
}

/// The directive's `ordered(n)`, or null.
OMPOrderedClause* iteration_order(const OMPLoopDirective& directive) {
  const auto* clause = directive.getSingleClause<OMPOrderedClause>();
  return clause != nullptr && clause->getNumForLoops() != nullptr
             ? const_cast<OMPOrderedClause*>(clause)
             : nullptr;
}

/// The values are copied back even if the serial loops have no iteration, which must change
/// nothing.
void start_from_originals(const AstBuilder& builder, OMPLastprivateClause& clause) {
  for (const auto [item, copy] : llvm::zip(clause.varlist(), clause.private_copies())) {
    if (copy != nullptr && item->getType()->isScalarType()) {
      variable_of(copy)->setInit(builder.read(item));
    }
  }
}

/// Clang's table for a parallel scan is an array whose length is left open, to be filled in later.
bool is_scan_table(const ASTContext& context, const FieldDecl& capture) {
  const VariableArrayType* array =
      capture.hasCapturedVLAType()
          ? capture.getCapturedVLAType()
          : context.getAsVariableArrayType(capture.getType().getNonReferenceType());
  return array != nullptr && isa<OpaqueValueExpr>(array->getSizeExpr()->IgnoreImpCasts());
}

/// A region like `old` that holds `statement`, and captures no table for a scan.
CapturedStmt* with_statement(const ASTContext& context, CapturedStmt& old, Stmt* statement) {
  auto* record = const_cast<RecordDecl*>(old.getCapturedRecordDecl());
  const SmallVector<FieldDecl*> fields(record->fields());
  SmallVector<CapturedStmt::Capture> captures;
  SmallVector<Expr*> values;
  for (const auto [field, capture, value] :
       llvm::zip(fields, old.captures(), old.capture_inits())) {
    if (is_scan_table(context, *field)) {
      record->removeDecl(field);
    } else {
      captures.push_back(capture);
      values.push_back(value);
    }
  }
  old.getCapturedDecl()->setBody(statement);
  return CapturedStmt::Create(context, statement, old.getCapturedRegionKind(), captures, values,
                              old.getCapturedDecl(), record);
}

/// The same, for a directive whose regions lie one inside another, down to `innermost`.
CapturedStmt* with_innermost_statement(const ASTContext& context, CapturedStmt& old,
                                       const CapturedStmt& innermost, Stmt* statement) {
  if (&old != &innermost) {
    statement = with_innermost_statement(context, cast<CapturedStmt>(*old.getCapturedStmt()),
                                         innermost, statement);
  }
  return with_statement(context, old, statement);
}

}  // namespace

Stmt* body_of(Stmt& loop) {
  auto* range = dyn_cast<CXXForRangeStmt>(&loop);
  return range != nullptr ? range->getBody() : cast<ForStmt>(loop).getBody();
}

void set_body(Stmt& loop, Stmt* body) {
  auto* range = dyn_cast<CXXForRangeStmt>(&loop);
  range != nullptr ? range->setBody(body) : cast<ForStmt>(loop).setBody(body);
}

SmallVector<Stmt*> loops_of(OMPLoopDirective& directive) {
  SmallVector<Stmt*> loops;
  bool transformed = false;
  OMPLoopBasedDirective::doForAllLoops(
      directive.getInnermostCapturedStmt()->getCapturedStmt(), /*TryImperfectlyNestedLoops=*/true,
      directive.getLoopsNumber(),
      [&](unsigned /*level*/, Stmt* loop) {
        loops.push_back(loop);
        return false;
      },
      [&](OMPLoopTransformationDirective* /*transformation*/) { transformed = true; });
  if (transformed || !llvm::all_of(loops, llvm::IsaPred<ForStmt, CXXForRangeStmt>)) loops.clear();
  return loops;
}

unsigned shareable_depth(const ASTContext& context, OMPLoopDirective& directive,
                         ArrayRef<Stmt*> loops) {
  // Clang's parallel scan drops the starting value, and gives each thread its own table of sums.
  if (has_scan(directive) || iteration_order(directive) != nullptr) return 0;
  if (hides_direction(*loops[0], directive.counters()[0])) return 0;
  Variables changing;
  unsigned depth = 1;
  for (; depth < loops.size(); ++depth) {
    Stmt& outer = *loops[depth - 1];
    changing.insert(variable_of(directive.counters()[depth - 1]));
    if (auto* range = dyn_cast<CXXForRangeStmt>(&outer)) changing.insert(range->getLoopVariable());
    if (!only_declares(context, body_of(outer), loops[depth], changing) ||
        header_mentions(*loops[depth], changing) ||
        hides_direction(*loops[depth], directive.counters()[depth])) {
      break;
    }
  }
  if (depth == loops.size()) return depth;
  // The last iteration of the shared loops may have no iteration of the others inside it.
  const bool needs_last_values = directive.hasClausesOfKind<OMPLastprivateClause>() ||
                                 directive.hasClausesOfKind<OMPLinearClause>() ||
                                 (isOpenMPSimdDirective(directive.getDirectiveKind()) &&
                                  !llvm::all_of(loops.drop_front(depth + 1), declares_counter));
  return needs_last_values ? 0 : depth;
}

bool keeps_last_counter(const OMPLoopDirective& directive, ArrayRef<Stmt*> loops) {
  return (directive.hasClausesOfKind<OMPLastprivateClause>() ||
          isOpenMPSimdDirective(directive.getDirectiveKind())) &&
         !llvm::all_of(loops, declares_counter);
}

void drop_iteration_dependences(const AstBuilder& builder, OMPLoopDirective& directive) {
  OMPOrderedClause* clause = iteration_order(directive);
  if (clause == nullptr) return;
  for (unsigned level = 0; level < clause->getLoopNumIterations().size(); ++level) {
    clause->setLoopNumIterations(level, builder.nothing());
  }
  walk(directive.getAssociatedStmt(), [&](Stmt& node) {
    for (Stmt*& child : node.children()) {
      const auto* ordered = dyn_cast_or_null<OMPOrderedDirective>(child);
      if (ordered != nullptr && !ordered->hasAssociatedStmt()) child = builder.block({});
    }
  });
}

void run_inner_loops_serially(AstBuilder& builder, OMPLoopDirective& directive,
                              ArrayRef<Stmt*> loops, unsigned depth) {
  CapturedStmt& region = *directive.getInnermostCapturedStmt();
  SmallVector<Stmt*> statements{depth == 0 ? region.getCapturedStmt() : body_of(*loops[depth - 1])};
  // The last value of a variable can no longer be computed, so it is saved after the loops.
  const auto last_value_of = [&](const Expr* variable) {
    if (!variable->getType()->isScalarType()) return builder.nothing();
    Expr* copy = builder.private_copy(variable);
    Expr* saved = builder.declared_ahead(variable->getType());
    statements.push_back(builder.assign(saved, builder.read(copy)));
    return builder.assign(copy, builder.read(saved));
  };
  for (unsigned level = depth; level < loops.size(); ++level) {
    Expr*& counter = editable(directive.counters())[level];
    Expr*& final = editable(directive.finals())[level];
    editable(directive.updates())[level] = final = builder.nothing();
    if (declares_counter(loops[level])) {
      // The directive is to make no second copy of it.
      counter = builder.variable(".omp.unused", builder.context().IntTy);
      editable(directive.private_counters())[level] =
          builder.variable(".omp.unused", builder.context().IntTy);
    } else {
      count_in_private_copy(builder, *loops[level], counter);
      final = last_value_of(counter);
    }
  }
  for (OMPClause* clause : directive.clauses()) {
    if (auto* last = dyn_cast<OMPLastprivateClause>(clause)) start_from_originals(builder, *last);
    if (auto* linear = dyn_cast<OMPLinearClause>(clause)) {
      for (auto [item, final] : llvm::zip(linear->varlist(), linear->finals())) {
        final = last_value_of(item);
      }
    }
  }

  Stmt* serial = builder.block(statements);
  for (unsigned level = depth; level < loops.size(); ++level) serial = builder.bare_loop(serial);
  if (depth == 0) {
    *directive.child_begin() = with_innermost_statement(
        builder.context(), cast<CapturedStmt>(*directive.getAssociatedStmt()), region, serial);
  } else {
    set_body(*loops[depth - 1], serial);
  }
}

}  // namespace ferry::frontend

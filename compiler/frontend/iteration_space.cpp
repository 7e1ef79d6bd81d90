// A loop directive carries helper expressions, from which clang generates its code: one variable
// runs from 0 to the number of iterations, and each counter is computed from it. The new ones have
// the same form as clang's, which the LLVM pass relies on.
#include "compiler/frontend/iteration_space.hpp"

#include <algorithm>

#include "compiler/frontend/loop_header.hpp"

namespace ferry::frontend {

using namespace clang;

namespace {

/// Only names the setters that clang keeps for derived classes.
struct Helpers : OMPLoopDirective {
  using OMPLoopDirective::setCombinedCond;
  using OMPLoopDirective::setCombinedEnsureUpperBound;
  using OMPLoopDirective::setCombinedInit;
  using OMPLoopDirective::setCombinedLowerBoundVariable;
  using OMPLoopDirective::setCombinedUpperBoundVariable;
  using OMPLoopDirective::setCond;
  using OMPLoopDirective::setDistInc;
  using OMPLoopDirective::setEnsureUpperBound;
  using OMPLoopDirective::setInc;
  using OMPLoopDirective::setInit;
  using OMPLoopDirective::setIterationVariable;
  using OMPLoopDirective::setLastIteration;
  using OMPLoopDirective::setLowerBoundVariable;
  using OMPLoopDirective::setNextLowerBound;
  using OMPLoopDirective::setNextUpperBound;
  using OMPLoopDirective::setNumIterations;
  using OMPLoopDirective::setPreCond;
  using OMPLoopDirective::setPreInits;
  using OMPLoopDirective::setPrevEnsureUpperBound;
  using OMPLoopDirective::setPrevLowerBoundVariable;
  using OMPLoopDirective::setPrevUpperBoundVariable;
  using OMPLoopDirective::setStrideVariable;
  using OMPLoopDirective::setUpperBoundVariable;
};

/// Clang sets a counter or a linear variable to `start + (index) * step`. Its own parentheses take
/// no room in the source. Null if `update` has none.
ParenExpr* index_in(Expr* update) {
  ParenExpr* outermost = nullptr;
  walk(update, [&](Stmt& node) {
    auto* parentheses = dyn_cast<ParenExpr>(&node);
    if (outermost == nullptr && parentheses != nullptr &&
        parentheses->getLParen() == parentheses->getRParen()) {
      outermost = parentheses;
    }
  });
  return outermost;
}

class Renumbering {
 public:
  Renumbering(AstBuilder& builder, OMPLoopDirective& directive)
      : builder_(builder), directive_(directive) {}

  void run(ArrayRef<Stmt*> shared) {
    for (Stmt* loop : shared) add_level(*loop);
    type_ = choose_type();
    Expr* has_iterations = builder_.number(1, builder_.context().getLogicalOperationType());
    for (Level& level : levels_) {
      level.count = builder_.compute_once(builder_.convert(level.count, type_));
      has_iterations = builder_.binary(has_iterations, BO_LAnd, level.has_iterations);
    }
    set(&Helpers::setPreCond, has_iterations);
    Expr* total = builder_.compute_once(iterations_from(0, type_));
    Expr* number = builder_.variable(".omp.iv", type_);
    set_loop_control(number, total);
    set_counters(builder_.read(number));
    for (const OMPLinearClause* clause : directive_.getClausesOfKind<OMPLinearClause>()) {
      for (const Expr* update : clause->updates()) set_index(update, builder_.read(number));
      for (const Expr* final : clause->finals()) set_index(final, total);
    }
    set_preparation();
  }

 private:
  struct Level {
    Expr* has_iterations;
    Expr* count;
    /// Nothing for pointers and iterators, which keep clang's count and its way to advance them.
    std::optional<Progression> values;
  };

  void set(void (OMPLoopDirective::*setter)(Expr*), Expr* value) { (directive_.*setter)(value); }

  void add_level(Stmt& loop) {
    const size_t level = levels_.size();
    if (const auto header = LoopHeader::read(builder_, loop, directive_.counters()[level])) {
      const Progression values = header->evaluate(builder_);
      levels_.push_back({values.has_iterations, values.count, values});
      return;
    }
    // Clang's precondition is ((first && second) && third).
    Expr* test = directive_.getPreCond();
    for (size_t last = directive_.getLoopsNumber() - 1; last > 0 && last >= level; --last) {
      const auto* both = cast<BinaryOperator>(test->IgnoreImplicit());
      test = last == level ? both->getRHS() : both->getLHS();
    }
    levels_.push_back({test, index_in(directive_.finals()[level])->getSubExpr(), std::nullopt});
  }

  /// The iterations of the loop at `first`, together with those inside it.
  Expr* iterations_from(size_t first, QualType type) const {
    Expr* product = builder_.number(1, type);
    for (const Level& level : ArrayRef(levels_).drop_front(first)) {
      product = builder_.binary(product, BO_Mul, level.count);
    }
    return product;
  }

  QualType choose_type() const {
    const ASTContext& context = builder_.context();
    Expr::EvalResult total;
    if (iterations_from(0, builder_.integer_type(64, false))->EvaluateAsInt(total, context) &&
        total.Val.getInt() <= INT32_MAX / 2) {
      return context.IntTy;
    }
    const bool is_narrow =
        levels_.size() == 1 && context.getTypeSize(levels_[0].count->getType()) <= 32;
    return is_narrow ? context.UnsignedIntTy : context.LongLongTy;
  }

  void set_loop_control(Expr* number, Expr* total) {
    const auto increase = [&](Expr* variable, Expr* amount) {
      return builder_.assign(variable, builder_.binary(builder_.read(variable), BO_Add, amount));
    };
    const auto least = [&](Expr* left, Expr* right) {
      return builder_.choose(builder_.binary(left, BO_GT, right), right, left);
    };
    Expr* zero = builder_.number(0, type_);
    Expr* one = builder_.number(1, type_);
    Expr* last = builder_.binary(total, BO_Sub, one);
    set(&Helpers::setIterationVariable, number);
    set(&Helpers::setLastIteration, last);
    set(&Helpers::setInc, increase(number, one));
    const OpenMPDirectiveKind kind = directive_.getDirectiveKind();
    if (isOpenMPTaskLoopDirective(kind)) return set_task_bounds(number, last);
    if (kind == llvm::omp::OMPD_simd || kind == llvm::omp::OMPD_target_simd) {
      set(&Helpers::setInit, builder_.assign(number, zero));
      set(&Helpers::setCond, builder_.binary(builder_.read(number), BO_LT, total));
      return;
    }
    Expr* lower = builder_.variable(".omp.lb", type_, zero);
    Expr* upper = builder_.variable(".omp.ub", type_, last);
    Expr* stride = builder_.variable(".omp.stride", type_, one);
    Expr* range_last = builder_.read(upper);
    set(&Helpers::setNumIterations, total);
    set(&Helpers::setLowerBoundVariable, lower);
    set(&Helpers::setUpperBoundVariable, upper);
    set(&Helpers::setStrideVariable, stride);
    set(&Helpers::setEnsureUpperBound, builder_.assign(upper, least(range_last, last)));
    const auto next_chunk = [&](Expr* edge, Expr* limit) {
      Expr* room = builder_.binary(limit, BO_Sub, builder_.read(edge));
      return increase(edge, least(builder_.read(stride), room));
    };
    set(&Helpers::setNextLowerBound, next_chunk(lower, total));
    set(&Helpers::setNextUpperBound, next_chunk(upper, last));
    set(&Helpers::setInit, builder_.assign(number, builder_.read(lower)));
    set(&Helpers::setCond, is_at_most(number, range_last));
    if (const auto* clause = directive_.getSingleClause<OMPDistScheduleClause>()) {
      // A chunk makes no difference to one team, nor to teams that cannot tell which they are.
      *const_cast<OMPDistScheduleClause*>(clause)->children().begin() = nullptr;
    }
    if (isOpenMPLoopBoundSharingDirective(kind)) set_league_bounds(number, total, last);
  }

  Expr* is_at_most(Expr* number, Expr* last) const {
    // To the optimiser, an unsigned `<=` may never turn false.
    last = builder_.convert(last, type_);
    return type_->isSignedIntegerType()
               ? builder_.binary(builder_.read(number), BO_LE, last)
               : builder_.binary(builder_.read(number), BO_LT, builder_.binary(last, BO_Add, 1));
  }

  /// A task is given its bounds in 64 bits. Their initial values are those of the whole loop.
  void set_task_bounds(Expr* number, Expr* last) {
    const QualType wide = builder_.integer_type(64, false);
    Expr* lower = builder_.variable(".omp.lb", wide, builder_.number(0, wide));
    Expr* upper =
        builder_.variable(".omp.ub", wide,
                          builder_.choose(directive_.getPreCond(), builder_.convert(last, wide),
                                          builder_.number(UINT64_MAX, wide)));
    set(&Helpers::setLowerBoundVariable, lower);
    set(&Helpers::setUpperBoundVariable, upper);
    set(&Helpers::setInit, builder_.assign(number, builder_.read(lower)));
    set(&Helpers::setCond, is_at_most(number, builder_.read(upper)));
  }

  /// In `distribute parallel for`, the one team gets the whole loop in one round. So its threads
  /// ignore the bounds that they are passed, which clang cuts to 32 bits.
  void set_league_bounds(Expr* number, Expr* total, Expr* last) {
    Expr* zero = builder_.number(0, type_);
    Expr* lower = builder_.variable(".omp.comb.lb", type_, zero);
    Expr* upper = builder_.variable(".omp.comb.ub", type_, last);
    set(&Helpers::setCombinedLowerBoundVariable, lower);
    set(&Helpers::setCombinedUpperBoundVariable, upper);
    set(&Helpers::setCombinedEnsureUpperBound, builder_.nothing());
    set(&Helpers::setCombinedInit, builder_.assign(number, builder_.read(lower)));
    set(&Helpers::setCombinedCond, is_at_most(number, builder_.read(upper)));
    set(&Helpers::setDistInc, builder_.assign(number, total));
    set(&Helpers::setPrevLowerBoundVariable, builder_.declared_ahead(type_, zero));
    set(&Helpers::setPrevUpperBoundVariable, builder_.declared_ahead(type_, last));
    set(&Helpers::setPrevEnsureUpperBound, directive_.getEnsureUpperBound());
    // Clang writes another kind of loop for a chunk that it knows to be 1.
    const auto* schedule = directive_.getSingleClause<OMPScheduleClause>();
    if (schedule != nullptr && schedule->getChunkSize() != nullptr &&
        schedule->getChunkSize()->isEvaluatable(builder_.context())) {
      Stmt*& chunk = *const_cast<OMPScheduleClause*>(schedule)->children().begin();
      chunk =
          builder_.read(builder_.declared_ahead(cast<Expr>(chunk)->getType(), cast<Expr>(chunk)));
    }
  }

  void set_index(const Expr* update, Expr* index) const {
    if (ParenExpr* old = index_in(const_cast<Expr*>(update))) {
      old->setSubExpr(builder_.convert(index, old->getType()));
    }
  }

  void set_counters(Expr* remainder) {
    std::ranges::fill(editable(directive_.inits()), builder_.nothing());
    std::ranges::fill(editable(directive_.dependent_counters()), nullptr);
    std::ranges::fill(editable(directive_.dependent_inits()), nullptr);
    std::ranges::fill(editable(directive_.finals_conditions()), nullptr);
    const MutableArrayRef<Expr*> updates = editable(directive_.updates());
    const MutableArrayRef<Expr*> finals = editable(directive_.finals());
    for (const auto [at, level] : llvm::enumerate(levels_)) {
      Expr* index = remainder;
      if (at + 1 < levels_.size()) {
        Expr* inside = iterations_from(at + 1, type_);
        index = builder_.binary(remainder, BO_Div, inside);
        remainder = builder_.binary(remainder, BO_Sub, builder_.binary(index, BO_Mul, inside));
      }
      if (level.values) {
        Expr* counter = builder_.private_copy(directive_.counters()[at]);
        updates[at] = builder_.assign(counter, level.values->value_at(builder_, index));
        finals[at] = builder_.assign(counter, level.values->value_at(builder_, level.count));
      } else {
        set_index(updates[at], index);
        set_index(finals[at], level.count);
      }
    }
  }

  /// Clang computes bounds ahead of the nest too. Those that nothing uses now must go, since they
  /// may read variables that have no value yet.
  void set_preparation() {
    llvm::SmallPtrSet<const Decl*, 32> used;
    const auto note_uses = [&](Stmt* root) {
      walk(root, [&](Stmt& node) {
        if (const auto* name = dyn_cast<DeclRefExpr>(&node)) used.insert(name->getDecl());
      });
    };
    note_uses(directive_.getPreCond());
    note_uses(directive_.getAssociatedStmt());
    llvm::for_each(builder_.computed(), note_uses);
    llvm::for_each(directive_.counters(), note_uses);
    llvm::for_each(directive_.updates(), note_uses);

    SmallVector<Stmt*> statements(builder_.computed());
    if (auto* old = cast_or_null<DeclStmt>(directive_.getPreInits())) {
      for (Decl* variable : llvm::reverse(old->decls())) {
        if (!used.contains(variable)) continue;
        note_uses(*statements.insert(statements.begin(), builder_.declare(variable)));
      }
    }
    (directive_.*&Helpers::setPreInits)(builder_.block(statements));
  }

  AstBuilder& builder_;
  OMPLoopDirective& directive_;
  SmallVector<Level> levels_;
  QualType type_;  ///< Of the iterations' numbers.
};

}  // namespace

bool is_numbered_rightly(const AstBuilder& builder, OMPLoopDirective& directive,
                         ArrayRef<Stmt*> loops) {
  // The pass relies on the form that these are given.
  const OpenMPDirectiveKind kind = directive.getDirectiveKind();
  if (isOpenMPTaskLoopDirective(kind) || isOpenMPDistributeDirective(kind) ||
      isOpenMPLoopBoundSharingDirective(kind)) {
    return false;
  }
  // Clang multiplies the counts of inner loops in 32 bits.
  if (loops.size() > 2) return false;
  // Its step from a thread's last chunk to the next can overflow.
  const auto* schedule = directive.getSingleClause<OMPScheduleClause>();
  if (schedule != nullptr && schedule->getScheduleKind() == OMPC_SCHEDULE_static &&
      schedule->getChunkSize() != nullptr) {
    return false;
  }
  return llvm::all_of(llvm::zip(loops, directive.counters()), [&](auto level) {
    const auto header = LoopHeader::read(builder, *std::get<0>(level), std::get<1>(level));
    return !header || header->is_plain(builder.context());
  });
}

void renumber_iterations(AstBuilder& builder, OMPLoopDirective& directive, ArrayRef<Stmt*> shared) {
  Renumbering(builder, directive).run(shared);
}

}  // namespace ferry::frontend

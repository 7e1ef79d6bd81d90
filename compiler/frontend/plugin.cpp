// The part of the plugin that runs in clang's front end. It corrects OpenMP directives in the
// syntax tree before code is generated for them, where loops still have their types and headers.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/DeclFriend.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include "compiler/frontend/iteration_space.hpp"
#include "compiler/frontend/loop_nest.hpp"
#include "compiler/frontend/reductions.hpp"

namespace ferry::frontend {
namespace {

using namespace clang;

void refuse(const ASTContext& context, const Stmt& directive, StringRef construct) {
  DiagnosticsEngine& diagnostics = context.getDiagnostics();
  const unsigned message = diagnostics.getCustomDiagID(
      DiagnosticsEngine::Error,
      "OpenMP's '%0' is not supported: Ferry implements OpenMP 4.5, and -fno-openmp ignores "
      "directives; see docs/openmp.md");
  diagnostics.Report(directive.getBeginLoc(), message) << construct;
}

/// On a `target` with a loop, clang gives a scalar's last value only to the target's copy of it.
void check_last_values(const ASTContext& context, const OMPExecutableDirective& directive) {
  if (!isOpenMPTargetExecutionDirective(directive.getDirectiveKind())) return;
  const auto check = [&](const Expr* item) {
    const VarDecl* variable = variable_of(item);
    const auto is_its_copy = [&](const CapturedStmt::Capture& capture) {
      return capture.capturesVariableByCopy() &&
             capture.getCapturedVar()->getCanonicalDecl() == variable;
    };
    if (llvm::any_of(directive.getCapturedStmt(llvm::omp::OMPD_target)->captures(), is_its_copy)) {
      DiagnosticsEngine& diagnostics = context.getDiagnostics();
      const unsigned message = diagnostics.getCustomDiagID(
          DiagnosticsEngine::Error,
          "the last value of '%0' would not leave the target; add map(tofrom : %0)");
      diagnostics.Report(item->getExprLoc(), message) << variable->getName();
    }
  };
  for (const auto* clause : directive.getClausesOfKind<OMPLastprivateClause>()) {
    llvm::for_each(clause->varlist(), check);
  }
}

/// Clang drops `target update`, `target enter data` and `target exit data`, since they have nothing
/// to move. Each one in `parent` that has dependences becomes a `taskwait` for those.
void keep_dependences_of_transfers(const ASTContext& context, Stmt& parent) {
  for (Stmt*& child : parent.children()) {
    if (!isa_and_nonnull<OMPTargetUpdateDirective, OMPTargetEnterDataDirective,
                         OMPTargetExitDataDirective>(child)) {
      continue;
    }
    SmallVector<OMPClause*> dependences;
    llvm::copy_if(cast<OMPExecutableDirective>(child)->clauses(), std::back_inserter(dependences),
                  llvm::IsaPred<OMPDependClause>);
    if (dependences.empty()) continue;
    child = OMPTaskwaitDirective::Create(context, child->getBeginLoc(), child->getEndLoc(),
                                         dependences);
  }
}

/// The loops of the others are compiled as they are written.
bool has_numbered_iterations(const ASTContext& context, const OMPLoopDirective& directive) {
  const OpenMPDirectiveKind kind = directive.getDirectiveKind();
  if (context.getLangOpts().OpenMPSimd) return isOpenMPSimdDirective(kind);
  return kind != llvm::omp::OMPD_loop || directive.hasClausesOfKind<OMPBindClause>();
}

void correct_loops(ASTContext& context, OMPLoopDirective& directive) {
  const SmallVector<Stmt*> loops = loops_of(directive);
  if (loops.empty()) return;
  AstBuilder builder(context, directive);
  const unsigned depth = shareable_depth(context, directive, loops);
  if (depth < loops.size()) {
    // Clang computes a counter's last value once for the team and again for the league.
    if (isOpenMPLoopBoundSharingDirective(directive.getDirectiveKind()) &&
        keeps_last_counter(directive, ArrayRef(loops).drop_front(depth))) {
      return refuse(context, directive, "distribute with the last value of an unshared counter");
    }
    expand_scan(builder, directive, *loops.back());
    drop_iteration_dependences(builder, directive);
    run_inner_loops_serially(builder, directive, loops, depth);
  } else if (is_numbered_rightly(builder, directive, loops)) {
    return;
  }
  renumber_iterations(builder, directive, ArrayRef(loops).take_front(depth));
}

class Corrector : public ASTConsumer {
 public:
  /// Instances of templates arrive here too.
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl* declaration : group) visit(*declaration);
    return true;
  }

  /// For lambdas outside any function, whose code is generated last.
  void HandleTranslationUnit(ASTContext& context) override {
    visit(*context.getTranslationUnitDecl());
  }

 private:
  void visit(Decl& declaration) {
    ASTContext& context = declaration.getASTContext();
    auto* scope = dyn_cast<DeclContext>(&declaration);
    if (!context.getLangOpts().OpenMP || context.getDiagnostics().hasErrorOccurred() ||
        scope == nullptr || scope->isDependentContext() || declaration.isFromASTFile()) {
      return;
    }
    for (Decl* inner : scope->noload_decls()) {
      const auto* befriended = dyn_cast<FriendDecl>(inner);
      if (befriended != nullptr) inner = befriended->getFriendDecl();
      if (inner != nullptr) visit(*inner);
    }
    const auto* function = dyn_cast<FunctionDecl>(&declaration);
    if (function != nullptr && function->doesThisDeclarationHaveABody()) {
      walk(function->getBody(), [&](Stmt& node) { correct(context, node); });
    }
  }

  void correct(ASTContext& context, Stmt& node) {
    keep_dependences_of_transfers(context, node);
    auto* directive = dyn_cast<OMPExecutableDirective>(&node);
    if (directive == nullptr || !corrected_.insert(directive).second) return;
    // Clang counts the iterations under `tile` and `unroll` as wrongly as others, where they cannot
    // be corrected.
    if (const auto kind = directive->getDirectiveKind();
        isOpenMPLoopTransformationDirective(kind)) {
      return refuse(context, *directive, llvm::omp::getOpenMPDirectiveName(kind));
    }
    check_last_values(context, *directive);
    start_extremes_at_infinity(context, *directive);
    auto* loop = dyn_cast<OMPLoopDirective>(directive);
    if (loop != nullptr && has_numbered_iterations(context, *loop)) correct_loops(context, *loop);
  }

  llvm::DenseSet<const Stmt*> corrected_;
};

class CorrectOpenMp : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& /*compiler*/,
                                                 StringRef /*file*/) override {
    return std::make_unique<Corrector>();
  }
  bool ParseArgs(const CompilerInstance& /*compiler*/,
                 const std::vector<std::string>& /*arguments*/) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<CorrectOpenMp> registration("ferry-openmp",
                                                              "Corrects OpenMP directives");

}  // namespace
}  // namespace ferry::frontend

// Refuses each use of FERRY_PRIVATE that would not keep a secret on the device.
//
// Clang drops or ignores the attribute in many places, so every one that the parser is given must
// turn up on a variable here. The pass protects those variables, and refuses constant initial
// values and thread-local ones.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclFriend.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/Mangle.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/Preprocessor.h>

#include <set>

#include "compiler/pass/private_names.hpp"

namespace ferry::frontend {
namespace {

using namespace clang;

auto private_marks(const Decl& declaration) {
  return llvm::make_filter_range(declaration.specific_attrs<AnnotateAttr>(), [](const auto* mark) {
    return mark->getAnnotation() == StringRef(private_annotation);
  });
}

bool points_to_data(QualType type) {
  const Type* element = type->getBaseElementTypeUnsafe();
  if (const auto* atomic = element->getAs<AtomicType>()) {
    return points_to_data(atomic->getValueType());
  }
  if (element->isPointerType() || element->isReferenceType()) {
    return !element->getPointeeType()->isFunctionType();
  }
  const RecordDecl* record = element->getAsRecordDecl();
  if (record == nullptr || (record = record->getDefinition()) == nullptr) return false;
  const auto part_points = [](const auto& part) { return points_to_data(part.getType()); };
  const auto* derived = dyn_cast<CXXRecordDecl>(record);
  return llvm::any_of(llvm::make_pointee_range(record->fields()), part_points) ||
         (derived != nullptr && llvm::any_of(derived->bases(), part_points));
}

/// Whether the variable's value would be compiled into code, where the pass cannot find it.
bool has_value_in_code(const VarDecl& variable) {
  const Expr* value = variable.getInit();
  if (value == nullptr) return false;
  ASTContext& context = variable.getASTContext();
  const bool folds = context.getBaseElementType(variable.getType()).isConstQualified();
  if (variable.isTemplated()) return folds;
  if (!context.getLangOpts().CPlusPlus || variable.hasConstantInitialization()) return folds;
  const auto* construction = dyn_cast<CXXConstructExpr>(value->IgnoreImplicit());
  return construction == nullptr || construction->getNumArgs() != 0;
}

/// What follows the declaration's name in an error, or null if its use is sound.
const char* objection_to(const Decl& declaration) {
  const auto* variable = dyn_cast<VarDecl>(&declaration);
  if (isa<FieldDecl, IndirectFieldDecl>(declaration)) {
    return "is a member; mark the whole global or static variable that holds it";
  }
  if (isa<ParmVarDecl>(declaration)) {
    return "is a parameter; mark a global or static variable, and pass its address";
  }
  if (isa<TypeDecl>(declaration)) return "is a type; mark each global or static variable of it";
  if (variable == nullptr || variable->hasAttr<AliasAttr>()) {
    return "is not a variable; mark the global or static variable that holds the secret";
  }
  if (!variable->hasGlobalStorage()) return "is an automatic variable; make it static";
  if (points_to_data(variable->getType())) {
    return "is or holds a pointer, and the memory that it points to would still travel; keep the "
           "secret in an array, or call ferry_keep_private on that memory";
  }
  if (has_value_in_code(*variable)) {
    return "has an initial value, which would be in the module that the server receives; fill it "
           "in at run time";
  }
  const auto is_unmarked_definition = [](const VarDecl* other) {
    return other->isThisDeclarationADefinition() && private_marks(*other).empty();
  };
  if (llvm::any_of(variable->redecls(), is_unmarked_definition)) {
    return "is defined without the macro; mark its definition too";
  }
  return nullptr;
}

class PrivateUseChecker : public ASTConsumer {
 public:
  explicit PrivateUseChecker(Preprocessor& preprocessor)
      : diagnostics_(preprocessor.getDiagnostics()) {
    preprocessor.setTokenWatcher([this](const Token& token) { watch(token); });
  }

  /// Instances of function templates arrive here too.
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl* declaration : group) visit(declaration);
    return true;
  }

  void HandleCXXStaticMemberVarInstantiation(VarDecl* variable) override { visit(variable); }

  void HandleTranslationUnit(ASTContext& context) override {
    visit(context.getTranslationUnitDecl());
    // After any other error, declarations may be missing from the tree.
    if (diagnostics_.getNumErrors() > errors_) return;
    for (const SourceLocation use : unplaced_) {
      report(use,
             "FERRY_PRIVATE protects nothing here; put it before the definition of a global or "
             "static variable, or call ferry_keep_private");
    }
  }

 private:
  /// Notes the place of each `annotate` whose argument is the macro's.
  void watch(const Token& token) {
    if (token.is(tok::identifier)) last_name_ = token.getLocation();
    if (token.is(tok::string_literal) && token.getLiteralData() != nullptr && after_annotate_ &&
        StringRef(token.getLiteralData(), token.getLength()).trim('"') ==
            StringRef(private_annotation)) {
      unplaced_.insert(last_name_);
      is_used_ = true;
    }
    if (!token.is(tok::l_paren)) {
      after_annotate_ = token.is(tok::identifier) && token.getIdentifierInfo()->isStr("annotate");
    }
  }

  void visit(Decl* declaration) {
    if (!is_used_ || declaration == nullptr) return;
    check(*declaration);
    if (const auto* befriended = dyn_cast<FriendDecl>(declaration)) {
      visit(befriended->getFriendDecl());
    } else if (const auto* pattern = dyn_cast<TemplateDecl>(declaration)) {
      visit(pattern->getTemplatedDecl());
    } else if (const auto* scope = dyn_cast<DeclContext>(declaration)) {
      for (Decl* inner : scope->noload_decls()) visit(inner);
    }
  }

  void check(Decl& declaration) {
    if (private_marks(declaration).empty() || !checked_.insert(&declaration).second) return;
    for (const AnnotateAttr* mark : private_marks(declaration)) unplaced_.erase(mark->getLoc());
    if (declaration.isInvalidDecl()) return;
    if (const char* objection = objection_to(declaration)) {
      const auto* named = dyn_cast<NamedDecl>(&declaration);
      const std::string name = named != nullptr ? named->getNameAsString() : "";
      report(declaration.getLocation(),
             "FERRY_PRIVATE cannot be used here: " + (name.empty() ? "this" : "'" + name + "'") +
                 " " + objection);
    } else if (!declaration.isTemplated()) {
      private_symbols.insert(ASTNameGenerator(declaration.getASTContext()).getName(&declaration));
    }
  }

  void report(SourceLocation place, const std::string& text) {
    diagnostics_.Report(place, diagnostics_.getCustomDiagID(DiagnosticsEngine::Error, "%0"))
        << text;
    ++errors_;
  }

  DiagnosticsEngine& diagnostics_;
  unsigned errors_ = 0;
  SourceLocation last_name_;
  bool after_annotate_ = false;
  bool is_used_ = false;
  std::set<SourceLocation> unplaced_;  ///< Uses that no declaration has shown yet.
  llvm::DenseSet<const Decl*> checked_;
};

class CheckPrivateUses : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler,
                                                 StringRef /*file*/) override {
    return std::make_unique<PrivateUseChecker>(compiler.getPreprocessor());
  }
  bool ParseArgs(const CompilerInstance& /*compiler*/,
                 const std::vector<std::string>& /*arguments*/) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<CheckPrivateUses> private_uses_registration(
    "ferry-private", "Checks the uses of FERRY_PRIVATE");

}  // namespace
}  // namespace ferry::frontend

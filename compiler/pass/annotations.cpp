// Acts on the attributes of ferry.h, which clang lists in `llvm.global.annotations`.
#include "compiler/pass/steps.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/private_names.hpp"
#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// As sync_page_size, the unit in which memory travels.
constexpr uint64_t page_size = 4096;

/// A call that touches a page with private bytes mostly stays on the device, so nothing may share
/// one with the variable.
void move_to_own_pages(GlobalVariable& variable, uint64_t size) {
  Type* pages = ArrayType::get(Type::getInt8Ty(variable.getContext()), alignTo(size, page_size));
  auto* padded = new GlobalVariable(*variable.getParent(), pages, variable.isConstant(),
                                    variable.getLinkage(), Constant::getNullValue(pages));
  padded->copyAttributesFrom(&variable);
  padded->copyMetadata(&variable, 0);
  padded->setComdat(variable.getComdat());
  padded->setAlignment(std::max(Align(page_size), variable.getAlign().valueOrOne()));
  padded->takeName(&variable);
  variable.replaceAllUsesWith(padded);
  variable.eraseFromParent();
}

void keep_private(GlobalVariable& variable) {
  Module& module = *variable.getParent();
  const std::string name = facts_of(variable).getString("name").value_or(variable.getName()).str();
  if (variable.isThreadLocal() || !variable.getInitializer()->isNullValue()) {
    module.getContext().emitError(
        "FERRY_PRIVATE variable '" + name +
        (variable.isThreadLocal()
             ? "' is thread-local, which is not supported; use one array with an element for each "
               "thread"
             : "' has an initial value, which would be in the module that the server receives; "
               "fill it in at run time"));
    return;
  }
  add_facts(variable, json::Object{{"private", true}});
  Function* constructor = createSanitizerCtor(module, "ferry.keep_private");
  Builder builder(only_return(*constructor));
  const uint64_t size = module.getDataLayout().getTypeAllocSize(variable.getValueType());
  Function* import = call_runtime(builder, "ferry_keep_private", builder.getVoidTy(),
                                  {&variable, builder.getInt32(size)})
                         ->getCalledFunction();
  import->addFnAttr("wasm-import-module", "ferry.v1");
  import->addFnAttr("wasm-import-name", "keep_private");
  // Before every constructor of the user's, any of which might be offloaded.
  appendToGlobalCtors(module, constructor, /*Priority=*/100);
  move_to_own_pages(variable, size);
}

/// Leaves a symbol for each private variable that another file defines, so that the driver can
/// check that it is private there too.
void note_private_declarations(Module& module) {
  Type* byte = Type::getInt8Ty(module.getContext());
  SmallVector<GlobalValue*> notes;
  for (GlobalVariable& variable : module.globals()) {
    const StringRef symbol = GlobalValue::dropLLVMManglingEscape(variable.getName());
    if (!variable.isDeclaration() || !private_symbols.contains(symbol.str())) continue;
    notes.push_back(new GlobalVariable(module, byte, /*isConstant=*/true,
                                       GlobalValue::WeakAnyLinkage, Constant::getNullValue(byte),
                                       StringRef(declared_private_prefix) + symbol));
  }
  appendToUsed(module, notes);
}

}  // namespace

void apply_annotations(Module& module) {
  note_private_declarations(module);
  GlobalVariable* list = module.getGlobalVariable("llvm.global.annotations");
  if (list == nullptr) return;
  SetVector<GlobalVariable*> private_variables;
  for (const Use& use : list->getInitializer()->operands()) {
    const auto* entry = cast<Constant>(use.get());
    auto* symbol = dyn_cast<GlobalObject>(entry->getOperand(0));
    StringRef text;
    if (symbol == nullptr || symbol->isDeclaration() ||
        !getConstantStringInfo(entry->getOperand(1), text)) {
      continue;
    }
    if (auto* variable = dyn_cast<GlobalVariable>(symbol)) {
      if (text == StringRef(private_annotation)) private_variables.insert(variable);
    } else if (text == "ferry.pinned") {
      add_facts(*symbol, json::Object{{"pinned", true}});
    } else if (text == "ferry.prefers_server") {
      add_facts(*symbol, json::Object{{"prefers_server", true}});
    }
  }
  for (GlobalVariable* variable : private_variables) keep_private(*variable);
}

}  // namespace ferry::pass

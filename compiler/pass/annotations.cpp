// Acts on the attributes of ferry.h, which clang lists in `llvm.global.annotations`.
#include "compiler/pass/annotations.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

void keep_private(GlobalVariable& variable) {
  Module& module = *variable.getParent();
  const std::string name = facts_of(variable).getString("name").value_or(variable.getName()).str();
  if (variable.isThreadLocal() || !variable.getInitializer()->isNullValue()) {
    module.getContext().emitError(
        "FERRY_PRIVATE variable '" + name +
        (variable.isThreadLocal()
             ? "' is thread-local, which is not supported"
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
}

}  // namespace

void apply_annotations(Module& module) {
  GlobalVariable* list = module.getGlobalVariable("llvm.global.annotations");
  if (list == nullptr) return;
  for (const Use& use : list->getInitializer()->operands()) {
    const auto* entry = cast<Constant>(use.get());
    auto* symbol = dyn_cast<GlobalObject>(entry->getOperand(0));
    StringRef text;
    if (symbol == nullptr || symbol->isDeclaration() ||
        !getConstantStringInfo(entry->getOperand(1), text)) {
      continue;
    }
    if (auto* variable = dyn_cast<GlobalVariable>(symbol)) {
      if (text == "ferry.private") keep_private(*variable);
    } else if (text == "ferry.pinned") {
      add_facts(*symbol, json::Object{{"pinned", true}});
    } else if (text == "ferry.prefers_server") {
      add_facts(*symbol, json::Object{{"prefers_server", true}});
    }
  }
}

}  // namespace ferry::pass

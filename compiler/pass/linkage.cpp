// Rewrites common symbols, and gives an unusual `main` a caller of the type that WASI expects.
#include "compiler/pass/steps.hpp"

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// What the C library calls, and what clang renames a `main` with two parameters to.
constexpr StringLiteral usual_main = "__main_argc_argv";

void adapt_main(Function& main) {
  Module& module = *main.getParent();
  Builder builder(module.getContext());
  Type* number = builder.getInt32Ty();
  Type* pointer = builder.getPtrTy();
  const SmallVector<Type*> all{number, pointer, pointer};
  const bool returns = main.getReturnType() == number;
  if ((returns && (main.arg_size() == 0 || main.getName() == usual_main)) ||
      main.getFunctionType()->params() != ArrayRef(all).take_front(main.arg_size())) {
    return;
  }
  main.setName("main");
  main.addFnAttr(Attribute::NoInline);
  Function* caller = Function::Create(FunctionType::get(number, {number, pointer}, false),
                                      GlobalValue::ExternalLinkage, usual_main, module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", caller));
  SmallVector<Value*> arguments{caller->getArg(0), caller->getArg(1)};
  arguments.resize(main.arg_size());
  if (arguments.size() == all.size()) {
    arguments.back() = builder.CreateLoad(pointer, module.getOrInsertGlobal("environ", pointer));
  }
  Value* status = builder.CreateCall(&main, arguments);
  builder.CreateRet(returns ? status : builder.getInt32(0));
}

}  // namespace

void adapt_linkage(Module& module) {
  // These come from -fcommon.
  for (GlobalVariable& variable : module.globals()) {
    if (variable.hasCommonLinkage()) variable.setLinkage(GlobalValue::WeakAnyLinkage);
  }
  for (const StringRef name : {StringLiteral("main"), usual_main}) {
    Function* main = module.getFunction(name);
    if (main != nullptr && main->isStrongDefinitionForLinker() && !main->hasLocalLinkage())
      adapt_main(*main);
  }
}

}  // namespace ferry::pass

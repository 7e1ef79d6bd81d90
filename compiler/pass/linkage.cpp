// What an object needs in order to link as it would on Linux.
#include "compiler/pass/steps.hpp"

#include <llvm/ADT/StringExtras.h>

#include "compiler/pass/constructor_marks.hpp"
#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/source_facts.hpp"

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

void mark_constructors(Module& module) {
  const auto has = [&](StringRef name) {
    const GlobalVariable* list = module.getNamedGlobal(name);
    return list != nullptr && list->getInitializer()->getNumOperands() != 0;
  };
  if (!has("llvm.global_ctors") && !has("llvm.global_dtors")) return;
  Type* byte = Type::getInt8Ty(module.getContext());
  const std::string name = std::string(constructor_mark_prefix) +
                           utohexstr(unit_hash(module), /*LowerCase=*/true, mark_digits);
  module.insertGlobalVariable(new GlobalVariable(
      byte, /*isConstant=*/true, GlobalValue::WeakAnyLinkage, Constant::getNullValue(byte), name));
}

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

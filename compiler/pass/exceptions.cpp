// Turns `throw` into a call that reports and traps, which leaves all unwinding code dead.
#include "compiler/pass/steps.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/openmp_calls.hpp"
#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

void warn_of_handlers(Function& function) {
  if (!may_be_candidate(function) && !is_outlined(function)) return;
  // Every coroutine has a handler that nobody wrote.
  if (function.isPresplitCoroutine()) return;
  for (const Instruction& instruction : instructions(function)) {
    if (callee_name(instruction) == "__cxa_begin_catch") {
      report(instruction, "this 'catch' never runs: in Ferry, 'throw' ends the program with a trap",
             DS_Warning);
    }
  }
}

void remove_unwinding(Function& function) {
  for (BasicBlock& block : function) {
    if (auto* invoke = dyn_cast<InvokeInst>(block.getTerminator())) changeToCall(invoke);
  }
  removeUnreachableBlocks(function);
  function.setPersonalityFn(nullptr);
}

/// As the source would spell it, without the library's inline namespace.
std::string thrown_type(const Value& type_information) {
  std::string name = demangle(type_information.getName());
  for (const StringRef noise : {"typeinfo for ", "__2::"}) {
    for (size_t at = 0; (at = name.find(noise)) != std::string::npos;) name.erase(at, noise.size());
  }
  return name;
}

}  // namespace

void remove_exceptions(Module& module) {
  for (Function& function : module) {
    function.setDoesNotThrow();
    if (!function.hasPersonalityFn()) continue;
    warn_of_handlers(function);
    remove_unwinding(function);
  }
  for (CallInst* call : calls_of(module, "__cxa_throw")) {
    Builder builder(call);
    Value* type = call->getArgOperand(1);
    call_runtime(builder, "__ferry_throw", builder.getVoidTy(),
                 {call->getArgOperand(0), type, builder.CreateGlobalString(thrown_type(*type))})
        ->setDoesNotReturn();
    call->eraseFromParent();
  }
}

}  // namespace ferry::pass

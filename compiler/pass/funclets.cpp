// Keeps the pass's work in order with WebAssembly's exception handling, in which each handler and
// each cleanup is a funclet: the blocks that follow a pad.
#include "compiler/pass/steps.hpp"

#include <llvm/IR/EHPersonalities.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// Whether the block is clang's outermost `cleanuppad; std::terminate()`.
bool only_terminates(const BasicBlock& block) {
  const auto* pad = dyn_cast<CleanupPadInst>(&block.front());
  return pad != nullptr && isa<ConstantTokenNone>(pad->getParentPad()) &&
         callee_name(*pad->getNextNode()) == "_ZSt9terminatev";
}

/// Makes the block `catch (...) { std::terminate(); }`.
void catch_before_terminating(BasicBlock& block) {
  Instruction& cleanup = block.front();
  BasicBlock* handler = block.splitBasicBlock(cleanup.getNextNode(), "terminate.handler");
  block.getTerminator()->eraseFromParent();
  Builder builder(&block);
  CatchSwitchInst* dispatch =
      builder.CreateCatchSwitch(ConstantTokenNone::get(block.getContext()), nullptr, 1);
  dispatch->addHandler(handler);
  builder.SetInsertPoint(&handler->front());
  Value* pad = builder.CreateCatchPad(dispatch, ConstantPointerNull::get(builder.getPtrTy()));
  replace(cleanup, pad);
  Value* exception = builder.CreateIntrinsic(Intrinsic::wasm_get_exception, {}, pad);
  builder.CreateIntrinsic(Intrinsic::wasm_get_ehselector, {}, pad);
  call_runtime(builder, "__cxa_begin_catch", builder.getPtrTy(), exception);
}

}  // namespace

void name_escaping_exceptions(Function& function) {
  for (BasicBlock& block : function) {
    if (only_terminates(block)) catch_before_terminating(block);
  }
}

void join_funclets(Module& module) {
  for (Function& function : module) {
    if (!function.hasPersonalityFn()) continue;
    for (const auto& [block, funclets] : colorEHFunclets(function)) {
      auto* pad = dyn_cast<FuncletPadInst>(funclets.front()->getFirstNonPHIIt());
      if (pad == nullptr) continue;
      for (Instruction& instruction : make_early_inc_range(*block)) {
        auto* call = dyn_cast<CallInst>(&instruction);
        if (call == nullptr || isa<IntrinsicInst>(call)) continue;
        CallBase* joined = CallBase::addOperandBundle(
            call, LLVMContext::OB_funclet, OperandBundleDef("funclet", pad), call->getIterator());
        if (joined != call) replace(*call, joined);
      }
    }
  }
}

}  // namespace ferry::pass

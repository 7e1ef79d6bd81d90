// Bounds the work of each function, and shields the heavy ones from the inliner.
#include "compiler/pass/steps.hpp"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// In IR instructions: a few microseconds when interpreted, which is less than any round trip.
constexpr double heavy_work = 4096;

/// The blocks that may run while nothing is thrown.
SetVector<const BasicBlock*> blocks_without_exceptions(const Function& function) {
  SetVector<const BasicBlock*> blocks;
  blocks.insert(&function.getEntryBlock());
  for (size_t next = 0; next < blocks.size(); ++next) {
    for (const BasicBlock* successor : successors(blocks[next])) {
      if (!successor->isEHPad()) blocks.insert(successor);
    }
  }
  return blocks;
}

class WorkBounds {
 public:
  WorkBounds(Module& module, FunctionAnalysisManager& analyses) : analyses_(analyses) {
    CallGraph graph(module);
    for (auto group = scc_begin(&graph); !group.isAtEnd(); ++group) {
      for (const CallGraphNode* node : *group) {
        Function* function = node->getFunction();
        if (function == nullptr || function->isDeclaration()) continue;
        const double work = group.hasCycle() ? heavy_work : of_body(*function);
        work_[function] = work;
      }
    }
  }

  bool is_heavy(const Function& function) const { return work_.lookup(&function) >= heavy_work; }

 private:
  double of_body(Function& function) {
    const LoopInfo& loops = analyses_.getResult<LoopAnalysis>(function);
    ScalarEvolution& evolution = analyses_.getResult<ScalarEvolutionAnalysis>(function);
    double total = 0;
    for (const BasicBlock* block : blocks_without_exceptions(function)) {
      double work = 0;
      for (const Instruction& instruction : *block) {
        const auto* call = dyn_cast<CallBase>(&instruction);
        work += call != nullptr ? of_call(*call, function) : 1;
      }
      for (const Loop* loop = loops.getLoopFor(block); loop; loop = loop->getParentLoop()) {
        const unsigned trips = evolution.getSmallConstantMaxTripCount(loop);
        work *= trips != 0 ? trips : heavy_work;
      }
      total += work;
      if (total >= heavy_work) return heavy_work;
    }
    return total;
  }

  double of_call(const CallBase& call, Function& caller) {
    const Function* callee = call.getCalledFunction();
    if (callee == nullptr || callee->isIntrinsic() || call.doesNotReturn()) return 1;
    if (!callee->isDeclaration()) return work_.lookup(callee);
    if (callee->getName() == errno_function) return 1;
    if (StringRef name = callee->getName(); name.consume_front(import_prefix)) {
      return name.starts_with("parallel") ? heavy_work : 1;
    }
    // Code elsewhere may be heavy without being a candidate itself: a sort, say.
    LibFunc known{};
    const bool is_known =
        analyses_.getResult<TargetLibraryAnalysis>(caller).getLibFunc(*callee, known);
    return is_known && known != LibFunc_qsort ? 1 : heavy_work;
  }

  FunctionAnalysisManager& analyses_;
  DenseMap<const Function*, double> work_;
};

/// Lets a function know a number that all its callers pass, as it would once inlined. Addresses
/// stay parameters, because that is how the profile learns what is passed by reference.
void adopt_constant_arguments(Function& function) {
  if (function.use_empty() || function.hasAddressTaken()) return;
  for (Argument& parameter : function.args()) {
    const auto passed = [&](const User* call) { return call->getOperand(parameter.getArgNo()); };
    Value* first = passed(*function.user_begin());
    if (isa<ConstantInt, ConstantFP>(first) &&
        all_of(function.users(), [&](const User* call) { return passed(call) == first; })) {
      parameter.replaceAllUsesWith(first);
    }
  }
}

}  // namespace

void keep_boundaries(Module& module, FunctionAnalysisManager& analyses) {
  const WorkBounds bounds(module, analyses);
  SmallVector<GlobalValue*> local_functions;
  for (Function& function : module) {
    if (!bounds.is_heavy(function) || !may_be_candidate(function) ||
        function.hasFnAttribute(Attribute::AlwaysInline)) {
      continue;
    }
    function.addFnAttr(Attribute::NoInline);
    if (!function.hasLocalLinkage()) continue;
    adopt_constant_arguments(function);
    local_functions.push_back(&function);
  }
  // The optimiser changes the parameters only of a function whose every use it can see.
  appendToCompilerUsed(module, local_functions);
}

}  // namespace ferry::pass

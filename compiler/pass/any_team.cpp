// Separates a region's shared work, which runs once, from the replicated code around it, which
// every thread runs, and looks for a way in which the number of threads could show.
#include "compiler/pass/any_team.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// What comes of every thread running a function.
enum class Replication { no_effect, shared_work, observable };

using Replications = DenseMap<const Function*, Replication>;

Replication replication_of(Function& function, Replications& known);

class WorkSharing {
 public:
  WorkSharing(Function& function, Replications& known) : function_(function), known_(known) {}

  Replication run() && {
    find_clauses();
    if (!walk()) return Replication::observable;
    if (any_of(replicated_, [this](const Instruction* each) { return has_effect(*each); })) {
      return Replication::observable;
    }
    if (shared_.empty() && !calls_shared_work_) return Replication::no_effect;
    const bool keeps_state = any_of(instructions(function_), [this](const Instruction& each) {
      return isa<AllocaInst>(each) && is_thread_state(each);
    });
    return keeps_state ? Replication::observable : Replication::shared_work;
  }

 private:
  /// The code that stores the results of `reduction`, `lastprivate` and `linear` is shared work.
  void find_clauses() {
    const DominatorTree dominators(function_);
    for (BasicBlock& block : function_) {
      const auto is_named = [&](StringRef name) { return block.getName().starts_with(name); };
      if (is_named(".omp.reduction.case1") || is_named(".omp.lastprivate.then") ||
          (is_named(".omp.linear.pu") && !is_named(".omp.linear.pu.done")) ||
          is_named(".omp.final.then")) {
        SmallVector<BasicBlock*> blocks;
        dominators.getDescendants(&block, blocks);
        clauses_.insert(blocks.begin(), blocks.end());
      }
    }
  }

  static bool starts_loop(StringRef callee) {
    return callee.starts_with("__kmpc_for_static_init") ||
           callee.starts_with("__kmpc_dispatch_init");
  }

  static bool ends_work(StringRef callee) {
    return callee == "__kmpc_for_static_fini" || callee == "__kmpc_dispatch_deinit" ||
           callee == "__kmpc_end_single" || callee == "__kmpc_end_master";
  }

  /// Whether only one thread takes the block's first way out.
  static bool chooses_one_thread(const BasicBlock& block) {
    const auto* branch = dyn_cast<BranchInst>(block.getTerminator());
    if (branch == nullptr || !branch->isConditional()) return false;
    const auto* test = dyn_cast<ICmpInst>(branch->getCondition());
    const StringRef callee = test != nullptr ? callee_name(*test->getOperand(0)) : "";
    return callee == "__kmpc_single" || callee == "__kmpc_master";
  }

  /// Sorts the instructions. False if some shared work has no end.
  bool walk() {
    using Visit = std::pair<const BasicBlock*, unsigned>;
    DenseSet<Visit> seen;
    for (SmallVector<Visit> pending{{&function_.getEntryBlock(), false}}; !pending.empty();) {
      auto [block, is_shared] = pending.pop_back_val();
      if (!seen.insert({block, is_shared}).second) continue;
      for (const Instruction& instruction : *block) {
        (is_shared || clauses_.contains(block) ? shared_ : replicated_).insert(&instruction);
        const StringRef callee = callee_name(instruction);
        is_shared = starts_loop(callee) || (is_shared && !ends_work(callee));
        if (is_shared && isa<ReturnInst>(instruction)) return false;
      }
      for (const auto [index, next] : enumerate(successors(block))) {
        pending.push_back({next, is_shared || (index == 0 && chooses_one_thread(*block))});
      }
    }
    return true;
  }

  static bool is_in_frame(const Value* address) {
    SmallVector<const Value*> objects;
    getUnderlyingObjects(address, objects);
    return all_of(objects, IsaPred<AllocaInst>);
  }

  Replication of_call(const CallBase& call) {
    const StringRef name = callee_name(call);
    // A fresh block holds nothing until a thread writes to it, which is an effect.
    if (name.starts_with("__kmpc_") || name == "malloc" || name == "free" ||
        !call.mayWriteToMemory() || isAssumeLikeIntrinsic(&call) || is_for_unwinding(call) ||
        name.starts_with("llvm.stacksave") || name.starts_with("llvm.stackrestore")) {
      return Replication::no_effect;
    }
    Function* callee = call.getCalledFunction();
    if (callee == nullptr || callee->isDeclaration() || callee->isInterposable()) {
      return Replication::observable;
    }
    return replication_of(*callee, known_);
  }

  bool has_effect(const Instruction& instruction) {
    if (const auto* store = dyn_cast<StoreInst>(&instruction)) {
      return !is_in_frame(store->getPointerOperand());
    }
    if (const auto* bulk = dyn_cast<MemIntrinsic>(&instruction)) {
      return !is_in_frame(bulk->getDest());
    }
    const auto* call = dyn_cast<CallBase>(&instruction);
    if (call == nullptr) return instruction.mayWriteToMemory();
    const Replication replication = of_call(*call);
    calls_shared_work_ |= replication == Replication::shared_work;
    return replication == Replication::observable;
  }

  /// What is done with a private variable.
  struct Uses {
    bool is_reduced = false;
    bool escapes = false;
    bool shared_work_writes = false;
    bool replicated_code_reads = false;
    unsigned replicated_writes = 0;
  };

  void note(const Use& address, Uses& uses) {
    const auto& user = cast<Instruction>(*address.getUser());
    if (user.isLifetimeStartOrEnd() || isa<ICmpInst>(user)) return;
    const auto* copy = dyn_cast<MemTransferInst>(&user);
    const auto* store = dyn_cast<StoreInst>(&user);
    const auto* call = dyn_cast<CallBase>(&user);
    if (isa<LoadInst>(user) || (copy != nullptr && &address == &copy->getRawSourceUse())) {
      uses.replicated_code_reads |= replicated_.contains(&user);
    } else if (!replicated_.contains(&user)) {
      uses.shared_work_writes = true;
    } else if (isa<MemIntrinsic>(user) || (store != nullptr && address.getOperandNo() != 0)) {
      ++uses.replicated_writes;
    } else if (call != nullptr && of_call(*call) == Replication::no_effect) {
      uses.replicated_code_reads = true;
    } else {
      uses.escapes = true;
      uses.is_reduced |= store != nullptr && getUnderlyingObject(store->getPointerOperand())
                                                 ->getName()
                                                 .starts_with(".omp.reduction.red_list");
    }
  }

  /// Whether each thread gives the variable a value, which its share of the work may then change.
  bool is_thread_state(const Instruction& variable) {
    if (variable.getName().starts_with(".omp.")) return false;
    Uses uses;
    SmallPtrSet<const Value*, 8> seen;
    for (SmallVector<const Value*> addresses{&variable}; !addresses.empty();) {
      for (const Use& use : addresses.pop_back_val()->uses()) {
        const User* user = use.getUser();
        const bool is_derived = isa<GetElementPtrInst, PHINode, SelectInst>(user);
        if (!is_derived) note(use, uses);
        const bool may_return_it = isa<CallBase>(user) && user->getType()->isPointerTy();
        if ((is_derived || may_return_it) && seen.insert(user).second) addresses.push_back(user);
      }
    }
    // A reduction's copy is given its first value, and the work's sum is the same however divided.
    if (uses.is_reduced) return uses.replicated_writes > 1 || uses.replicated_code_reads;
    return uses.escapes || (uses.replicated_writes != 0 && uses.shared_work_writes);
  }

  Function& function_;
  Replications& known_;
  SmallPtrSet<const BasicBlock*, 16> clauses_;
  DenseSet<const Instruction*> shared_;
  DenseSet<const Instruction*> replicated_;
  bool calls_shared_work_ = false;
};

Replication replication_of(Function& function, Replications& known) {
  // A recursive call finds the entry that is made here.
  const auto [entry, fresh] = known.try_emplace(&function, Replication::observable);
  if (!fresh) return entry->second;
  const Replication found = WorkSharing(function, known).run();
  return known[&function] = found;
}

}  // namespace

bool suits_any_team(Function& region) {
  Replications known;
  return replication_of(region, known) != Replication::observable;
}

}  // namespace ferry::pass

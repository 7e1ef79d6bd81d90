// Undoes what clang does to let a task move: the cuts in its code, and the locals in its data.
#include "compiler/pass/openmp_untied.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/openmp_tasks.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// The body's parameter that is a function to give it the addresses of its private variables.
constexpr unsigned map_parameter = 3;
constexpr unsigned size_operand = 3;
constexpr uint64_t data_alignment = 16;

/// Clang cuts an untied task into parts at each point where it could move. A part stores the number
/// of the next and submits its own task again; a switch at the top then picks that part.
void join_parts(Function& body, ArrayRef<CallInst*> resubmissions) {
  auto& parts = cast<SwitchInst>(*find_if(instructions(body), IsaPred<SwitchInst>));
  for (CallInst* call : resubmissions) {
    Instruction* store = call;
    while (!isa<StoreInst>(store)) store = store->getPrevNode();
    auto* next = cast<ConstantInt>(cast<StoreInst>(store)->getValueOperand());
    jump_before(*store, *parts.findCaseValue(next)->getCaseSuccessor());
  }
  jump_before(parts, *parts.case_begin()->getCaseSuccessor());
  removeUnreachableBlocks(body);
}

uint64_t offset_of(const GetElementPtrInst& field) {
  APInt offset(32, 0);
  field.accumulateConstantOffset(field.getDataLayout(), offset);
  return offset.getZExtValue();
}

/// Every computation of the address of a field of `type`.
SmallVector<GetElementPtrInst*> field_addresses(Module& module, const Type* type) {
  SmallVector<GetElementPtrInst*> fields;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      auto* field = dyn_cast<GetElementPtrInst>(&instruction);
      if (field != nullptr && field->getSourceElementType() == type) fields.push_back(field);
    }
  }
  return fields;
}

/// Clang's destructor of a task's data destroys the locals too, which their scopes did already.
void spare_from_destruction(GetElementPtrInst& field) {
  SmallSetVector<Instruction*, 8> derived;
  derived.insert(&field);
  for (size_t next = 0; next < derived.size(); ++next) {
    for (User* user : make_early_inc_range(derived[next]->users())) {
      if (auto* call = dyn_cast<CallInst>(user)) {
        call->eraseFromParent();
      } else if (isa<GetElementPtrInst, PHINode>(user)) {
        derived.insert(cast<Instruction>(user));
      }
    }
  }
}

/// Moves the locals from the task's data to its frame, and returns how much shorter the data is.
/// `lookup` is the body's call of `map`, which stores a field's address through each argument.
uint64_t move_locals(CallInst& lookup, Function& map) {
  const auto field_for = [&](unsigned argument) {
    const auto* store = cast<StoreInst>(map.getArg(argument)->user_back());
    return cast<GetElementPtrInst>(store->getValueOperand());
  };
  const auto fields = field_addresses(*map.getParent(), field_for(1)->getSourceElementType());
  Builder builder(lookup.getNextNode());
  SmallVector<std::pair<uint64_t, uint64_t>> gaps;  // Offsets and sizes.
  for (const Use& argument : drop_begin(lookup.args())) {
    if (!argument->getName().starts_with(".local.ptr.addr")) continue;
    const GetElementPtrInst* field = field_for(argument.getOperandNo());
    AllocaInst* local = add_local(builder, field->getResultElementType());
    local->setAlignment(Align(data_alignment));
    builder.CreateStore(local, argument);
    // Whole units only, so that the other fields keep their alignment.
    gaps.emplace_back(
        offset_of(*field),
        alignDown(local->getAllocationSize(map.getDataLayout())->getFixedValue(), data_alignment));
  }
  const auto closed_before = [&](uint64_t offset) {
    uint64_t total = 0;
    for (const auto& [start, size] : gaps) total += start < offset ? size : 0;
    return total;
  };
  for (GetElementPtrInst* field : fields) {
    const uint64_t offset = offset_of(*field);
    if (is_contained(make_first_range(gaps), offset)) spare_from_destruction(*field);
    builder.SetInsertPoint(field);
    replace(*field, builder.CreateConstGEP1_64(builder.getInt8Ty(), field->getPointerOperand(),
                                               offset - closed_before(offset)));
  }
  return closed_before(UINT64_MAX);
}

/// An array would otherwise take up its room all the while that the task is queued.
void shrink_data(Function& body) {
  Argument* parameter = body.getArg(map_parameter);
  if (parameter->use_empty()) return;
  auto& run = cast<CallInst>(*body.user_back());
  const uint64_t saved = move_locals(cast<CallInst>(*parameter->user_back()),
                                     cast<Function>(*run.getArgOperand(map_parameter)));
  for (User* user : run.getFunction()->users()) {
    if (callee_name(*user) != allocate_call) continue;
    const auto* size = cast<ConstantInt>(user->getOperand(size_operand));
    user->setOperand(size_operand, ConstantInt::get(size->getType(), size->getZExtValue() - saved));
  }
}

}  // namespace

void tie_untied_tasks(Module& module) {
  MapVector<Function*, std::vector<CallInst*>> resubmissions;
  for (CallInst* call : calls_of(module, submit_call)) {
    const StringRef source = callee_name(*call->getArgOperand(2));
    if (source != allocate_call && source != allocate_target_call) {
      resubmissions[call->getFunction()].push_back(call);
    }
  }
  for (const auto& [body, calls] : resubmissions) {
    join_parts(*body, calls);
    shrink_data(*body);
  }
}

}  // namespace ferry::pass

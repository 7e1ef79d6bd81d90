// Recognises the code that clang writes for `parallel for`, and for `for` alone in a `parallel`.
#include "compiler/pass/openmp_loop_shape.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace ferry::pass {

using namespace llvm;

namespace {

/// With a chunked schedule, a partial is copied in and out for every chunk.
constexpr uint64_t largest_chunked_partial = 256;

bool is_numbers(const Type* type) {
  while (type->isArrayTy()) type = type->getArrayElementType();
  return type->isIntegerTy() || type->isFloatingPointTy();
}

/// The loop's start is last in its block and its end is first, so for those two this is exact.
bool leads_to(const Instruction& from, const Instruction& to) {
  return is_contained(depth_first(from.getParent()), to.getParent());
}

/// Clang lists the addresses of the private copies in an array, in order, just before the call.
bool find_reduced(LoopShape& shape) {
  const Value* list = shape.reduce->getArgOperand(4);
  for (Instruction& instruction : *shape.reduce->getParent()) {
    auto* store = dyn_cast<StoreInst>(&instruction);
    if (store == nullptr || getUnderlyingObject(store->getPointerOperand()) != list) continue;
    auto* copy = dyn_cast<AllocaInst>(store->getValueOperand()->stripPointerCasts());
    if (copy == nullptr || !copy->isStaticAlloca() || copy->isArrayAllocation() ||
        !is_numbers(copy->getAllocatedType())) {
      return false;
    }
    shape.reduced.push_back(copy);
  }
  return shape.reduced.size() == cast<ConstantInt>(shape.reduce->getArgOperand(2))->getZExtValue();
}

bool only_reads(const Use& address) {
  const auto& instruction = cast<Instruction>(*address.getUser());
  const auto* copy = dyn_cast<MemTransferInst>(&instruction);
  return isa<LoadInst>(instruction) || instruction.isLifetimeStartOrEnd() ||
         (copy != nullptr && &address == &copy->getRawSourceUse());
}

/// Whether `user` runs a constructor or the destructor of a variable that the program names.
bool makes_or_destroys(const Instruction& user, const AllocaInst& variable) {
  const StringRef name = variable.getName();
  if (name.contains(".tmp") || name.starts_with(".") || name.starts_with("__")) return false;
  const std::string callee = callee_name(user).str();
  ItaniumPartialDemangler demangler;
  return !demangler.partialDemangle(callee.c_str()) && demangler.isCtorOrDtor();
}

/// Such as a `firstprivate` counter: set before the loop and perhaps changed in it. An object that
/// each thread constructs counts too, since that must happen once for each thread.
bool carries_state(const LoopShape& shape, const AllocaInst& variable) {
  if (variable.getName().starts_with(".omp.") || is_contained(shape.reduced, &variable)) {
    return false;
  }
  bool inside = false;
  bool outside = false;
  for (SmallVector<const Value*> addresses{&variable}; !addresses.empty();) {
    for (const Use& use : addresses.pop_back_val()->uses()) {
      const auto& instruction = cast<Instruction>(*use.getUser());
      if (isa<GetElementPtrInst>(instruction)) {
        addresses.push_back(&instruction);
      } else if (only_reads(use)) {
        continue;
      } else if (shape.blocks.contains(instruction.getParent())) {
        inside = true;
      } else if (makes_or_destroys(instruction, variable)) {
        return true;
      } else if (leads_to(instruction, shape.start.call())) {
        outside = true;
        // The loop may change it by way of the stored address.
        inside |= isa<StoreInst>(instruction) && use.getOperandNo() == 0;
      }
    }
  }
  return inside && outside;
}

bool is_seen_outside_frame(const Instruction& instruction) {
  if (!instruction.mayWriteToMemory() || isAssumeLikeIntrinsic(&instruction) ||
      is_for_unwinding(instruction) || callee_name(instruction).starts_with("__kmpc_")) {
    return false;
  }
  const auto* store = dyn_cast<StoreInst>(&instruction);
  return store == nullptr || !isa<AllocaInst>(getUnderlyingObject(store->getPointerOperand()));
}

/// Whether the region has an effect outside the loop, other than the results of its clauses.
bool has_other_statements(const LoopShape& shape) {
  Function& region = *shape.end->getFunction();
  const DominatorTree dominators(region);
  SmallPtrSet<const BasicBlock*, 32> allowed = shape.blocks;
  for (BasicBlock& block : region) {
    const auto is_named = [&](StringRef name) { return block.getName().starts_with(name); };
    if (is_named(".omp.reduction.case1") || is_named(".omp.lastprivate.then")) {
      SmallVector<BasicBlock*> clause;
      dominators.getDescendants(&block, clause);
      allowed.insert(clause.begin(), clause.end());
    }
  }
  return any_of(instructions(region), [&](const Instruction& instruction) {
    return !allowed.contains(instruction.getParent()) && is_seen_outside_frame(instruction);
  });
}

}  // namespace

std::optional<LoopShape> LoopShape::find(Function& region) {
  SmallVector<CallInst*> starts;
  SmallVector<CallInst*> ends;
  for (Instruction& instruction : instructions(region)) {
    const StringRef name = callee_name(instruction);
    if (LoopStart::matches(instruction)) starts.push_back(cast<CallInst>(&instruction));
    if (name == "__kmpc_for_static_fini" || name == "__kmpc_dispatch_deinit") {
      ends.push_back(cast<CallInst>(&instruction));
    }
  }
  if (starts.size() != 1 || ends.size() != 1) return std::nullopt;

  LoopShape shape{.start = LoopStart(*starts[0]), .end = ends[0]};
  BasicBlock* first = starts[0]->getParent()->splitBasicBlock(starts[0]->getNextNode());
  df_iterator_default_set<BasicBlock*> visited;
  visited.insert(shape.end->getParent()->splitBasicBlock(shape.end));
  for (BasicBlock* block : depth_first_ext(first, visited)) shape.blocks.insert(block);

  for (Instruction& instruction : instructions(region)) {
    const StringRef name = callee_name(instruction);
    if (!name.starts_with("__kmpc_") || &instruction == starts[0] || &instruction == shape.end) {
      continue;
    }
    auto* call = cast<CallInst>(&instruction);
    if (name.starts_with("__kmpc_dispatch_next")) {
      shape.claim = call;
    } else if (shape.blocks.contains(call->getParent())) {
      continue;
    } else if (name.starts_with("__kmpc_reduce") && shape.reduce == nullptr) {
      shape.reduce = call;
    } else if (name != "__kmpc_global_thread_num") {
      shape.other_calls.push_back(call);
    }
  }
  if (shape.reduce != nullptr && !find_reduced(shape)) return std::nullopt;
  return shape;
}

bool LoopShape::is_divisible() const {
  if (start.is_ordered() || (Directive(start.call()).flags & Directive::sections) != 0 ||
      leads_to(*end, start.call())) {
    return false;
  }
  // A barrier after the loop adds nothing to the end of the region.
  const bool only_ends = all_of(other_calls, [this](const CallInst* call) {
    const StringRef name = callee_name(*call);
    return name.starts_with("__kmpc_end_reduce") ||
           (name == "__kmpc_barrier" && leads_to(*end, *call));
  });
  if (!only_ends || (!start.is_whole_region() && has_other_statements(*this))) return false;

  if (reduce != nullptr && !start.is_one_block_each() &&
      end->getDataLayout().getTypeAllocSize(partial_type()) > largest_chunked_partial) {
    return false;
  }
  return none_of(instructions(end->getFunction()), [&](const Instruction& instruction) {
    const auto* variable = dyn_cast<AllocaInst>(&instruction);
    return variable != nullptr && carries_state(*this, *variable);
  });
}

StructType* LoopShape::partial_type() const {
  if (reduce == nullptr) return nullptr;
  SmallVector<Type*> fields;
  for (const AllocaInst* copy : reduced) fields.push_back(copy->getAllocatedType());
  return StructType::get(reduce->getContext(), fields);
}

}  // namespace ferry::pass

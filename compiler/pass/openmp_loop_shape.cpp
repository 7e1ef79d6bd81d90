// Recognises the code that clang writes for `parallel for`, and for `for` alone in a `parallel`.
#include "compiler/pass/openmp_loop_shape.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

namespace ferry::pass {

using namespace llvm;

namespace {

/// With a chunked schedule, a partial is copied in and out for every chunk.
constexpr uint64_t largest_chunked_partial = 256;

bool is_numbers(const Type* type) {
  while (type->isArrayTy()) type = type->getArrayElementType();
  return type->isIntegerTy() || type->isFloatingPointTy();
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

/// Such as a `firstprivate` counter: set before the loop and perhaps changed in it.
bool carries_state(const LoopShape& shape, const AllocaInst& variable) {
  if (variable.getName().starts_with(".omp.") || is_contained(shape.reduced, &variable)) {
    return false;
  }
  bool inside = false;
  bool outside = false;
  for (const User* user : variable.users()) {
    const auto& instruction = cast<Instruction>(*user);
    if (isa<LoadInst>(instruction) || instruction.isLifetimeStartOrEnd()) continue;
    if (shape.blocks.contains(instruction.getParent())) {
      inside = true;
    } else if (isPotentiallyReachable(&instruction, &shape.start.call())) {
      outside = true;
    }
  }
  return inside && outside;
}

bool is_seen_outside_frame(const Instruction& instruction) {
  if (!instruction.mayWriteToMemory() || instruction.isLifetimeStartOrEnd() ||
      callee_name(instruction).starts_with("__kmpc_")) {
    return false;
  }
  const auto* store = dyn_cast<StoreInst>(&instruction);
  return store == nullptr || !isa<AllocaInst>(getUnderlyingObject(store->getPointerOperand()));
}

/// Whether a statement of the user's, outside the loop, has an effect. Whatever lies between the
/// loop and the barrier that ends it is clang's.
bool has_other_statements(const LoopShape& shape, const CallInst* barrier) {
  return any_of(instructions(shape.end->getFunction()), [&](const Instruction& instruction) {
    if (shape.blocks.contains(instruction.getParent()) || !is_seen_outside_frame(instruction)) {
      return false;
    }
    return barrier == nullptr || !isPotentiallyReachable(shape.end, &instruction) ||
           !isPotentiallyReachable(&instruction, barrier);
  });
}

/// Whether the two are one `parallel for`, which leaves no room for other statements.
bool is_combined(const Directive& parallel, const Directive& loop) {
  return parallel.line == loop.line && parallel.column == loop.column;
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

bool LoopShape::is_divisible(const Directive& parallel) const {
  const Directive loop(start.call());
  if (start.is_ordered() || (loop.flags & Directive::sections) != 0 ||
      isPotentiallyReachable(end, &start.call())) {
    return false;
  }
  const CallInst* barrier = nullptr;
  for (const CallInst* call : other_calls) {
    if (callee_name(*call).starts_with("__kmpc_end_reduce")) continue;
    if (callee_name(*call) != "__kmpc_barrier" || barrier != nullptr ||
        (Directive(*call).flags & Directive::ends_loop) == 0 ||
        !isPotentiallyReachable(end, call)) {
      return false;
    }
    barrier = call;
  }
  if (!is_combined(parallel, loop) && has_other_statements(*this, barrier)) return false;
  if (start.is_one_block_each()) return true;

  if (reduce != nullptr &&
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

// Cuts the functions of an omp::Loop from copies of the region. `plan` runs the prologue to learn
// the count; `loop` runs one range; `finish` combines the total into the user's variables.
#include "compiler/pass/openmp_loops.hpp"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace ferry::pass {

using namespace llvm;

namespace {

enum class Copy { to_partial, from_partial };

void copy_reduced(Builder& builder, const LoopShape& shape, Copy direction, Value* partial) {
  for (const auto [index, own] : enumerate(shape.reduced)) {
    Value* from = builder.CreateStructGEP(shape.partial_type(), partial, index);
    Value* to = own;
    if (direction == Copy::to_partial) std::swap(from, to);
    const DataLayout& layout = own->getDataLayout();
    const Align alignment = layout.getABITypeAlign(own->getAllocatedType());
    builder.CreateMemCpy(to, alignment, from, alignment, own->getAllocationSize(layout).value());
  }
}

Value* identity_in(Builder& builder, const RegionContext& context, Value* address) {
  return builder.CreateStructGEP(context.type, address, context.type->getNumElements() - 1);
}

/// Removes the loop's OpenMP calls. The user's variables get the reductions only if `combine`.
void remove_calls(const LoopShape& shape, bool combine) {
  Function& function = *shape.end->getFunction();
  if (shape.reduce != nullptr) {
    BasicBlock* block = shape.reduce->getParent();
    replace(*shape.reduce, Builder(shape.reduce).getInt32(combine ? 1 : 0));
    ConstantFoldTerminator(block);
  }
  for (CallInst* call : shape.other_calls) call->eraseFromParent();
  shape.start.call().eraseFromParent();
  shape.end->eraseFromParent();
  removeUnreachableBlocks(function);
}

void skip_iterations(const LoopShape& shape) {
  shape.start.call().getParent()->getTerminator()->setSuccessor(0, shape.end->getParent());
}

/// (context, and where to store the count, the schedule and the chunk)
Function* add_plan(const RegionContext& context) {
  Type* pointer = PointerType::getUnqual(context.region->getContext());
  Function* plan = context.add_copy("plan", {pointer, pointer, pointer});
  // A copy has no loop if the loop can never be reached.
  if (const auto shape = LoopShape::find(*plan)) {
    Builder builder(&shape->start.call());
    builder.CreateStore(shape->start.count(builder), plan->getArg(1));
    builder.CreateStore(shape->start.schedule(builder), plan->getArg(2));
    builder.CreateStore(shape->start.chunk(builder), plan->getArg(3));
    if (shape->reduce != nullptr) {
      copy_reduced(builder, *shape, Copy::to_partial,
                   identity_in(builder, context, plan->getArg(0)));
    }
    skip_iterations(*shape);
    remove_calls(*shape, /*combine=*/false);
  }
  return plan;
}

/// Makes [first, end) the only range that the runtime would have given this thread.
void assign_range(const LoopShape& shape, Value* first, Value* end) {
  const LoopStart& start = shape.start;
  Builder builder(&start.call());
  Type* counter = start.counter_type();
  Value* count = start.count(builder);
  // Both calls take the addresses of: whether the range is the last, its bounds, and a stride.
  const auto output = [&](unsigned index) {
    return start.is_static() ? start.call().getArgOperand(3 + index)
                             : shape.claim->getArgOperand(2 + index);
  };
  builder.CreateStore(builder.CreateZExt(builder.CreateICmpEQ(end, count), builder.getInt32Ty()),
                      output(0));
  builder.CreateStore(builder.CreateTrunc(first, counter), output(1));
  builder.CreateStore(
      builder.CreateSub(builder.CreateTrunc(end, counter), ConstantInt::get(counter, 1)),
      output(2));
  builder.CreateStore(builder.CreateTrunc(builder.CreateSub(count, first), counter), output(3));
  if (start.is_static()) return;

  Value* unclaimed = add_local(builder, builder.getInt32Ty());
  builder.CreateStore(builder.getInt32(1), unclaimed);
  builder.SetInsertPoint(shape.claim);
  Value* answer = builder.CreateLoad(builder.getInt32Ty(), unclaimed);
  builder.CreateStore(builder.getInt32(0), unclaimed);
  replace(*shape.claim, answer);
}

Function* add_body(const RegionContext& context) {
  Builder builder(context.region->getContext());
  Function* body =
      context.add_copy("loop", {builder.getInt64Ty(), builder.getInt64Ty(), builder.getPtrTy()});
  if (const auto shape = LoopShape::find(*body)) {
    assign_range(*shape, body->getArg(1), body->getArg(2));
    if (shape->reduce != nullptr) {
      builder.SetInsertPoint(&shape->start.call());
      copy_reduced(builder, *shape, Copy::from_partial, body->getArg(3));
      builder.SetInsertPoint(shape->reduce);
      copy_reduced(builder, *shape, Copy::to_partial, body->getArg(3));
    }
    remove_calls(*shape, /*combine=*/false);
  }
  return body;
}

Function* add_finish(const RegionContext& context) {
  Function* finish =
      context.add_copy("finish", PointerType::getUnqual(context.region->getContext()));
  if (const auto shape = LoopShape::find(*finish)) {
    Builder builder(&shape->start.call());
    copy_reduced(builder, *shape, Copy::from_partial, finish->getArg(1));
    skip_iterations(*shape);
    remove_calls(*shape, /*combine=*/true);
  }
  return finish;
}

void start_partial(Builder& builder, const RegionContext& context, Value* address, Value* partial) {
  const DataLayout& layout = context.region->getDataLayout();
  Type* type = context.type->elements().back();
  const Align alignment = layout.getABITypeAlign(type);
  builder.CreateMemCpy(partial, alignment, identity_in(builder, context, address), alignment,
                       layout.getTypeAllocSize(type));
}

Function* add_init(const RegionContext& context) {
  Function* init = context.add_helper("init", PointerType::getUnqual(context.region->getContext()));
  Builder builder(only_return(*init));
  start_partial(builder, context, init->getArg(0), init->getArg(1));
  return init;
}

/// Clang's own merging function takes two lists of addresses.
Function* add_merge(const RegionContext& context, const LoopShape& shape) {
  Function* merge = context.add_helper("merge", shape.reduce->getArgOperand(4)->getType());
  Builder builder(only_return(*merge));
  SmallVector<Value*> lists;
  for (Argument& partial : merge->args()) {
    lists.push_back(add_local(builder, ArrayType::get(builder.getPtrTy(), shape.reduced.size())));
    for (unsigned index = 0; index < shape.reduced.size(); ++index) {
      builder.CreateStore(builder.CreateStructGEP(shape.partial_type(), &partial, index),
                          builder.CreateConstGEP1_32(builder.getPtrTy(), lists.back(), index));
    }
  }
  inline_call(*builder.CreateCall(cast<Function>(shape.reduce->getArgOperand(5)), lists));
  return merge;
}

}  // namespace

std::optional<ParallelLoop> ParallelLoop::find(Function& region) {
  std::optional<LoopShape> shape = LoopShape::find(region);
  if (!shape || !shape->is_divisible()) return std::nullopt;
  return ParallelLoop(std::move(*shape));
}

void ParallelLoop::launch(Builder& builder, const RegionContext& context, Value* address,
                          Value* threads) const {
  const DataLayout& layout = context.region->getDataLayout();
  Type* wide = builder.getInt64Ty();
  Value* zero = builder.getInt32(0);
  Value* count = add_local(builder, wide);
  Value* schedule = add_local(builder, zero->getType());
  Value* chunk = add_local(builder, wide);
  builder.CreateStore(builder.getInt64(0), count);
  SmallVector<CallInst*> steps{
      builder.CreateCall(add_plan(context), {address, count, schedule, chunk})};
  count = builder.CreateLoad(wide, count);
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(
      builder.CreateIsNotNull(count), builder.GetInsertPoint(), /*Unreachable=*/false));

  Value* init = zero;
  Value* merge = zero;
  Value* total = zero;
  uint64_t partial_size = 0;
  if (partial_type() != nullptr) {
    init = add_init(context);
    merge = add_merge(context, shape_);
    total = add_local(builder, partial_type());
    cast<AllocaInst>(total)->setAlignment(Align(16));
    partial_size = layout.getTypeAllocSize(partial_type());
    start_partial(builder, context, address, total);
  }
  call_import(
      builder, omp::Import::parallel_for,
      {add_body(context), address, count, init, merge, total, builder.getInt32(partial_size),
       builder.CreateLoad(zero->getType(), schedule), builder.CreateLoad(wide, chunk), threads,
       builder.getInt32(layout.getTypeAllocSize(context.type))});
  if (partial_type() != nullptr) {
    steps.push_back(builder.CreateCall(add_finish(context), {address, total}));
  }
  for (CallInst* step : steps) {
    Function* function = step->getCalledFunction();
    inline_call(*step);
    function->eraseFromParent();
  }
}

}  // namespace ferry::pass

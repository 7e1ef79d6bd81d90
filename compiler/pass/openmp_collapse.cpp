// Turns   while (number <= last) { i = number / n; j = number - number / n * n; ...; ++number; }
// into    while (number <= last) { row = number; more = min(last - row, n - 1 - row % n);
//           do { i = row / n; j = number - row / n * n; ...; ++number; } while (more-- != 0); }
// where n is the innermost loop's count. The other divisors are multiples of it.
#include "compiler/pass/openmp_collapse.hpp"

#include <llvm/IR/CFG.h>

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// Adds the reads of `variable` that `value` is computed from. Clang reads it anew for each use.
void find_reads(Value* value, const Value* variable, SmallVectorImpl<LoadInst*>& reads) {
  if (auto* load = dyn_cast<LoadInst>(value)) {
    if (load->getPointerOperand() == variable) reads.push_back(load);
  } else if (isa<BinaryOperator, CastInst>(value)) {
    for (Value* operand : cast<User>(value)->operands()) find_reads(operand, variable, reads);
  }
}

/// Computes `value` again at `builder`, from before `block`.
Value* recompute(Builder& builder, Value* value, const BasicBlock& block) {
  const auto* original = dyn_cast<Instruction>(value);
  if (original == nullptr || original->getParent() != &block) return value;
  Instruction* copy = original->clone();
  for (Use& operand : copy->operands()) operand.set(recompute(builder, operand, block));
  return builder.Insert(copy);
}

/// Whether `value` is only arithmetic on variables, which are fixed while the loop runs.
bool is_recomputable(const Value* value) {
  if (isa<BinaryOperator, CastInst, LoadInst>(value)) {
    return all_of(cast<User>(value)->operand_values(), is_recomputable);
  }
  return isa<Constant, AllocaInst, Argument>(value);
}

/// `test` is the block that compares the iteration number with the range's last.
void restore_inner_loop(BasicBlock& test) {
  auto* branch = dyn_cast<BranchInst>(test.getTerminator());
  auto* comparison =
      branch && branch->isConditional() ? dyn_cast<ICmpInst>(branch->getCondition()) : nullptr;
  auto* number = comparison ? dyn_cast<LoadInst>(comparison->getOperand(0)) : nullptr;
  const auto step = find_if(predecessors(&test), [](const BasicBlock* block) {
    return block->getName().starts_with("omp.inner.for.inc");
  });
  if (number == nullptr || step == pred_end(&test)) return;
  BasicBlock* latch = *step;
  BasicBlock* body = branch->getSuccessor(0);

  SmallVector<LoadInst*> divided;
  const BinaryOperator* innermost = nullptr;
  for (Instruction& instruction : *body) {
    if (!is_contained({Instruction::SDiv, Instruction::UDiv}, instruction.getOpcode())) continue;
    const size_t known = divided.size();
    find_reads(instruction.getOperand(0), number->getPointerOperand(), divided);
    if (divided.size() != known) innermost = cast<BinaryOperator>(&instruction);
  }
  if (innermost == nullptr || innermost->getType() != number->getType() ||
      comparison->isEquality() || !is_recomputable(innermost->getOperand(1))) {
    return;
  }

  BasicBlock* row = BasicBlock::Create(test.getContext(), "row", test.getParent(), body);
  branch->setSuccessor(0, row);
  Builder builder(row);
  const auto constant = [&](uint64_t value) { return ConstantInt::get(number->getType(), value); };
  const auto least = [&](Value* left, Value* right) {
    return builder.CreateBinaryIntrinsic(Intrinsic::umin, left, right);
  };
  Value* length = recompute(builder, innermost->getOperand(1), *body);
  Value* rows_before = builder.CreateBinOp(innermost->getOpcode(), number, length);
  Value* column = builder.CreateSub(number, builder.CreateMul(rows_before, length));
  Value* last = comparison->getOperand(1);
  if (comparison->isStrictPredicate()) last = builder.CreateSub(last, constant(1));
  Value* in_row = builder.CreateSub(builder.CreateSub(length, constant(1)), column);
  // A row may be cut anywhere, and so its counter can be as narrow as an address.
  Value* first_more = least(least(builder.CreateSub(last, number), in_row), constant(INT32_MAX));
  Value* more = add_local(builder, builder.getInt32Ty());
  builder.CreateStore(builder.CreateTrunc(first_more, builder.getInt32Ty()), more);
  builder.CreateBr(body);
  for (LoadInst* read : divided) read->replaceAllUsesWith(number);

  Instruction* back = latch->getTerminator();
  builder.SetInsertPoint(back);
  Value* left = builder.CreateLoad(builder.getInt32Ty(), more);
  builder.CreateStore(builder.CreateSub(left, builder.getInt32(1)), more);
  builder.CreateCondBr(builder.CreateIsNotNull(left), body, &test);
  back->eraseFromParent();
}

}  // namespace

void restore_inner_loops(Module& module) {
  for (Function& function : module) {
    for (BasicBlock& block : function) {
      if (block.getName().starts_with("omp.inner.for.cond")) restore_inner_loop(block);
    }
  }
}

}  // namespace ferry::pass

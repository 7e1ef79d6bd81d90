// Lowers atomic instructions to `ferry.omp` imports, and marks the uses of thread-local variables.
#include "compiler/pass/steps.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

bool gives_thread_local_address(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr && (call->getIntrinsicID() == Intrinsic::threadlocal_address ||
                             callee_name(*call) == errno_function);
}

bool tells_threads_apart(const Instruction& instruction) {
  return is_contained({"pthread_self", "pthread_getspecific", "thrd_current", "tss_get"},
                      callee_name(instruction));
}

/// No variable lies so low, but no later pass can know that.
void mark_after(Instruction& address) {
  constexpr uint32_t lowest_address = 16;
  Builder builder(address.getNextNode());
  Value* never = builder.CreateICmpULT(builder.CreatePtrToInt(&address, builder.getInt32Ty()),
                                       builder.getInt32(lowest_address));
  builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(never, builder.GetInsertPoint(), /*Unreachable=*/false,
                                MDBuilder(builder.getContext()).createUnlikelyBranchWeights()));
  call_runtime(builder, "__thread_local_is_used", builder.getVoidTy(), {});
}

/// The atomic imports, for a value of any type that fits in eight bytes.
class AtomicAccess {
 public:
  AtomicAccess(Builder& builder, Value* address, Type* type)
      : builder_(builder),
        address_(address),
        type_(type),
        bits_(builder.getIntNTy(
            builder.GetInsertBlock()->getDataLayout().getTypeStoreSizeInBits(type))) {}

  /// Returns the old value.
  Value* perform(omp::Import import, ArrayRef<Value*> operands = {}) {
    SmallVector<Value*> arguments{address_, builder_.getInt32(bits_->getBitWidth() / 8)};
    for (Value* operand : operands) arguments.push_back(bits_of(operand));
    return builder_.CreateBitOrPointerCast(
        builder_.CreateTrunc(call_import(builder_, import, arguments), bits_), type_);
  }

  Value* same_bits(Value* left, Value* right) {
    return builder_.CreateICmpEQ(bits_of(left), bits_of(right));
  }

 private:
  Value* bits_of(Value* value) { return builder_.CreateBitOrPointerCast(value, bits_); }

  Builder& builder_;
  Value* address_;
  Type* type_;
  IntegerType* bits_;
};

Value* lower_update(Builder& builder, AtomicRMWInst& update) {
  AtomicAccess access(builder, update.getPointerOperand(), update.getType());
  Value* operand = update.getValOperand();
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg:
      return access.perform(omp::Import::atomic_exchange, operand);
    case AtomicRMWInst::Add:
      return access.perform(omp::Import::atomic_add, operand);
    case AtomicRMWInst::Sub:
      return access.perform(omp::Import::atomic_add, builder.CreateNeg(operand));
    default:
      break;
  }
  Value* first_guess = access.perform(omp::Import::atomic_load);
  BasicBlock* before = update.getParent();
  BasicBlock* retry = before->splitBasicBlock(&update);
  BasicBlock* after = retry->splitBasicBlock(&update);
  retry->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(retry);
  PHINode* guess = builder.CreatePHI(update.getType(), 2);
  Value* updated = buildAtomicRMWValue(update.getOperation(), builder, guess, operand);
  Value* found = access.perform(omp::Import::atomic_compare_exchange, {guess, updated});
  builder.CreateCondBr(access.same_bits(found, guess), after, retry);
  guess->addIncoming(first_guess, before);
  guess->addIncoming(found, retry);
  return found;
}

Value* lower_compare_exchange(Builder& builder, AtomicCmpXchgInst& exchange) {
  Value* expected = exchange.getCompareOperand();
  AtomicAccess access(builder, exchange.getPointerOperand(), expected->getType());
  Value* found =
      access.perform(omp::Import::atomic_compare_exchange, {expected, exchange.getNewValOperand()});
  Value* pair = builder.CreateInsertValue(PoisonValue::get(exchange.getType()), found, 0);
  return builder.CreateInsertValue(pair, access.same_bits(found, expected), 1);
}

Value* lower_atomic(Instruction& instruction) {
  Builder builder(&instruction);
  if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    return AtomicAccess(builder, load->getPointerOperand(), load->getType())
        .perform(omp::Import::atomic_load);
  }
  if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    return AtomicAccess(builder, store->getPointerOperand(), store->getValueOperand()->getType())
        .perform(omp::Import::atomic_exchange, store->getValueOperand());
  }
  if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) return lower_update(builder, *update);
  if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    return lower_compare_exchange(builder, *exchange);
  }
  return call_import(builder, omp::Import::fence);
}

}  // namespace

void mark_thread_local_uses(Module& module) {
  for (Function& function : module) {
    const auto code = instructions(function);
    const auto first = find_if(code, gives_thread_local_address);
    if (first != code.end()) {
      mark_after(*first);
    } else if (const auto call = find_if(code, tells_threads_apart); call != code.end()) {
      Builder builder(&*call);
      mark_after(*call_runtime(builder, errno_function, builder.getPtrTy(), {}));
    }
  }
}

void lower_atomics(Module& module) {
  std::vector<Instruction*> atomics;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      if (instruction.isAtomic()) atomics.push_back(&instruction);
    }
  }
  for (Instruction* instruction : atomics) replace(*instruction, lower_atomic(*instruction));
}

}  // namespace ferry::pass

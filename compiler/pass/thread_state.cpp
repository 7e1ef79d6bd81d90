// Lowers thread-local variables and atomic instructions to `ferry.omp` imports.
#include "compiler/pass/steps.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

/// Keeps the copies of different workers out of one another's cache lines.
constexpr uint64_t copy_alignment = 64;

bool is_address_marker(const User* user) {
  const auto* call = dyn_cast<IntrinsicInst>(user);
  return call != nullptr && call->getIntrinsicID() == Intrinsic::threadlocal_address;
}

GlobalVariable* add_copies(GlobalVariable& variable, StructType* padded) {
  ArrayType* type = ArrayType::get(padded, omp::max_team_size);
  Constant* initial = nullptr;
  if (variable.hasInitializer()) {
    Constant* copy = ConstantStruct::get(
        padded, {variable.getInitializer(), Constant::getNullValue(padded->getElementType(1))});
    initial = ConstantArray::get(type, SmallVector<Constant*>(omp::max_team_size, copy));
  }
  auto* copies = new GlobalVariable(*variable.getParent(), type, variable.isConstant(),
                                    variable.getLinkage(), initial);
  copies->takeName(&variable);
  copies->setVisibility(variable.getVisibility());
  copies->setComdat(variable.getComdat());
  copies->setAlignment(std::max(Align(copy_alignment), variable.getAlign().valueOrOne()));
  if (const auto name = facts_of(variable); name.get("name") != nullptr) {
    add_facts(*copies, json::Object{{"name", *name.get("name")}});
  }
  return copies;
}

void copy_for_each_worker(GlobalVariable& variable) {
  LLVMContext& context = variable.getContext();
  Type* type = variable.getValueType();
  const uint64_t size = type->isSized() ? variable.getDataLayout().getTypeAllocSize(type) : 0;
  if (size == 0 && variable.isDeclaration()) {
    context.emitError("thread-local variable '" + variable.getName() +
                      "' needs a complete type here");
    return;
  }
  StructType* padded = StructType::get(
      context,
      {type, ArrayType::get(Type::getInt8Ty(context), alignTo(size, copy_alignment) - size)});
  GlobalVariable* copies = add_copies(variable, padded);

  convertUsersOfConstantsToInstructions({&variable});
  for (Use& use : make_early_inc_range(variable.uses())) {
    auto* user = dyn_cast<Instruction>(use.getUser());
    if (user == nullptr) continue;
    auto* phi = dyn_cast<PHINode>(user);
    Builder builder(phi != nullptr ? phi->getIncomingBlock(use)->getTerminator() : user);
    Value* own =
        builder.CreateInBoundsGEP(padded, copies, call_import(builder, omp::Import::worker));
    if (is_address_marker(user)) {
      replace(*user, own);
    } else {
      use.set(own);
    }
  }
  variable.replaceAllUsesWith(copies);
  variable.eraseFromParent();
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

/// The C++ library's headers take it that there is one thread, and count a shared_ptr's owners so.
void make_reference_counts_atomic(Module& module) {
  for (Function& function : module) {
    const StringRef name = function.getName();
    if (function.isDeclaration() || !name.starts_with("_ZNSt3__234__libcpp_atomic_refcount_")) {
      continue;
    }
    function.dropAllReferences();
    Builder builder(BasicBlock::Create(module.getContext(), "", &function));
    Value* step =
        ConstantInt::getSigned(function.getReturnType(), name.contains("increment") ? 1 : -1);
    Value* old = builder.CreateAtomicRMW(AtomicRMWInst::Add, function.getArg(0), step, MaybeAlign(),
                                         AtomicOrdering::SequentiallyConsistent);
    builder.CreateRet(builder.CreateAdd(old, step));
  }
}

}  // namespace

void lower_thread_locals(Module& module) {
  for (GlobalVariable& variable : make_early_inc_range(module.globals())) {
    if (!variable.isThreadLocal()) continue;
    // Under its own name it is the C library's: see compiler/guest/thread_errno.c.
    if (variable.getName() == "errno" && variable.isDeclaration())
      variable.setName("__ferry_errno");
    copy_for_each_worker(variable);
  }
}

void lower_atomics(Module& module) {
  make_reference_counts_atomic(module);
  std::vector<Instruction*> atomics;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      if (instruction.isAtomic()) atomics.push_back(&instruction);
    }
  }
  for (Instruction* instruction : atomics) replace(*instruction, lower_atomic(*instruction));
}

}  // namespace ferry::pass

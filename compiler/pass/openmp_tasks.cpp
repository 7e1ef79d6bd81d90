// Rewrites clang's allocate, fill and submit of a task into reserve, fill, and spawn or call.
#include "compiler/pass/openmp_tasks.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/pass/openmp_calls.hpp"
#include "compiler/pass/openmp_untied.hpp"
#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

// Of libomp's `kmp_task_t`, whose first field points to the addresses of the shared variables.
constexpr unsigned destructor_offset = 12;
constexpr unsigned has_destructor_bit = 3;

/// The function that runs a task, given its data.
Function* add_entry(CallInst& allocation) {
  auto& body = cast<Function>(*allocation.getArgOperand(5));
  const std::string name = Directive(allocation).name() + " task";
  Function* entry = add_function(body, name, allocation.getType());
  add_facts(*entry, json::Object{{"name", name}, {"role", "helper"}});
  Builder builder(only_return(*entry));
  Value* arguments[] = {builder.getInt32(0), entry->getArg(0)};
  builder.CreateCall(&body, arguments);
  if (computeKnownBits(allocation.getArgOperand(2), body.getDataLayout()).One[has_destructor_bit]) {
    Value* field =
        builder.CreateConstGEP1_32(builder.getInt8Ty(), entry->getArg(0), destructor_offset);
    builder.CreateCall(body.getFunctionType(), builder.CreateLoad(builder.getPtrTy(), field),
                       arguments);
  }
  return entry;
}

class TaskSite {
 public:
  explicit TaskSite(CallInst& allocation) : entry_(add_entry(allocation)) {
    const auto constant = [&](unsigned position) {
      return cast<ConstantInt>(allocation.getArgOperand(position))->getZExtValue();
    };
    const uint64_t shared_offset = alignTo(constant(3), 4);
    const uint64_t size = shared_offset + constant(4);
    Builder builder(&allocation);
    in_frame_ = add_local(builder, ArrayType::get(builder.getInt8Ty(), size));
    in_frame_->setAlignment(Align(16));
    builder.CreateLifetimeStart(in_frame_);
    reserved_ = call_import(
        builder, omp::Import::task_reserve,
        {builder.getInt32(size), builder.CreateAnd(allocation.getArgOperand(2), omp::final_task)});
    has_record_ = builder.CreateIsNotNull(reserved_);
    data_ = builder.CreateSelect(has_record_, builder.CreateIntToPtr(reserved_, builder.getPtrTy()),
                                 in_frame_);
    builder.CreateStore(builder.CreateConstGEP1_32(builder.getInt8Ty(), data_, shared_offset),
                        data_);

    const Value* body = allocation.getArgOperand(5);
    for (User* user : SmallVector<User*>(allocation.users())) {
      if (auto* call = dyn_cast<CallInst>(user)) lower_use(*call, *body);
    }
    replace(allocation, data_);
  }

 private:
  void lower_use(CallInst& call, const Value& body) {
    const StringRef name = callee_name(call);
    Builder builder(&call);
    if (name == submit_call) {
      Instruction* queued = nullptr;
      Instruction* at_once = nullptr;
      SplitBlockAndInsertIfThenElse(has_record_, &call, &queued, &at_once);
      builder.SetInsertPoint(queued);
      call_import(builder, omp::Import::task_spawn, {entry_, reserved_});
      builder.SetInsertPoint(at_once);
      builder.CreateCall(entry_, in_frame_);
      call_import(builder, omp::Import::task_end);
      builder.SetInsertPoint(&call);
      builder.CreateLifetimeEnd(in_frame_);
    } else if (name == "__kmpc_omp_task_begin_if0") {
      builder.SetInsertPoint(SplitBlockAndInsertIfThen(has_record_, &call, /*Unreachable=*/false));
      call_import(builder, omp::Import::task_begin, reserved_);
    } else if (call.getCalledOperand() == &body) {
      builder.CreateCall(entry_, data_);
    } else if (name == "__kmpc_omp_task_complete_if0") {
      call_import(builder, omp::Import::task_end);
      builder.CreateLifetimeEnd(in_frame_);
    } else {
      return;
    }
    replace(call, builder.getInt32(0));
  }

  Function* entry_;
  AllocaInst* in_frame_ = nullptr;
  Value* reserved_ = nullptr;
  Value* has_record_ = nullptr;
  Value* data_ = nullptr;
};

}  // namespace

void lower_tasks(Module& module) {
  tie_untied_tasks(module);
  for (CallInst* allocation : calls_of(module, allocate_call)) TaskSite{*allocation};
}

}  // namespace ferry::pass

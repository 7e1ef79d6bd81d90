// Rewrites clang's allocate, fill and submit of a task into reserve, fill, and spawn or call. A
// `taskloop` does that in a loop, with copies of one task that never runs.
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
constexpr unsigned first_iteration_offset = 24;
constexpr unsigned last_iteration_offset = 32;
constexpr unsigned has_destructor_bit = 3;

constexpr StringLiteral await_call = "__kmpc_omp_taskwait_deps_51";

/// What clang's call to allocate a task says of it.
class TaskType {
 public:
  explicit TaskType(CallInst& allocation)
      : body_(cast<Function>(allocation.getArgOperand(5))),
        flags_(allocation.getArgOperand(2)),
        shared_offset_(alignTo(cast<ConstantInt>(allocation.getArgOperand(3))->getZExtValue(), 4)),
        size_(shared_offset_ + cast<ConstantInt>(allocation.getArgOperand(4))->getZExtValue()) {
    const std::string name = Directive(allocation).name() + " task";
    entry_ = add_function(*body_, name, allocation.getType());
    add_facts(*entry_, json::Object{{"name", name}, {"role", "helper"}});
    Builder builder(only_return(*entry_));
    builder.CreateCall(body_, {builder.getInt32(0), entry_->getArg(0)});
    destroy(builder, entry_->getArg(0));
  }

  const Function* body() const { return body_; }
  /// Runs a task, given its data.
  Function* entry() const { return entry_; }
  uint64_t size() const { return size_; }
  Value* flags(Builder& builder) const { return builder.CreateAnd(flags_, omp::final_task); }

  AllocaInst* add_room(Builder& builder) const {
    AllocaInst* room = add_local(builder, ArrayType::get(builder.getInt8Ty(), size_));
    room->setAlignment(Align(16));
    builder.CreateLifetimeStart(room);
    return room;
  }

  void point_to_shared(Builder& builder, Value* data) const {
    builder.CreateStore(field(builder, data, shared_offset_), data);
  }

  void destroy(Builder& builder, Value* data) const {
    if (!computeKnownBits(flags_, body_->getDataLayout()).One[has_destructor_bit]) return;
    Value* destructor =
        builder.CreateLoad(data->getType(), field(builder, data, destructor_offset));
    builder.CreateCall(body_->getFunctionType(), destructor, {builder.getInt32(0), data})
        ->setDoesNotThrow();
  }

  static Value* field(Builder& builder, Value* data, uint64_t offset) {
    return builder.CreateConstGEP1_32(builder.getInt8Ty(), data, offset);
  }

 private:
  Function* body_;
  Value* flags_;
  uint64_t shared_offset_;
  uint64_t size_;
  Function* entry_ = nullptr;
};

/// One task, from the moment that it is given room.
class NewTask {
 public:
  NewTask(Builder& builder, const TaskType& type, Value* flags)
      : type_(type),
        flags_(flags),
        in_frame_(type.add_room(builder)),
        reserved_(call_import(builder, omp::Import::task_reserve,
                              {builder.getInt32(type.size()), flags})),
        has_record_(builder.CreateIsNotNull(reserved_)),
        data_(builder.CreateSelect(
            has_record_, builder.CreateIntToPtr(reserved_, builder.getPtrTy()), in_frame_)) {}

  Value* data() const { return data_; }

  /// Queues the task or runs it, just before `place`.
  void submit(Instruction& place) const {
    Instruction* queued = nullptr;
    Instruction* at_once = nullptr;
    SplitBlockAndInsertIfThenElse(has_record_, &place, &queued, &at_once);
    Builder builder(queued);
    call_import(builder, omp::Import::task_spawn, {type_.entry(), reserved_});
    builder.SetInsertPoint(at_once);
    builder.CreateCall(type_.entry(), in_frame_);
    call_import(builder, omp::Import::task_end);
    builder.SetInsertPoint(&place);
    builder.CreateLifetimeEnd(in_frame_);
  }

  /// Lowers one of clang's calls that is given the task.
  void lower_use(CallInst& call) const {
    const StringRef name = callee_name(call);
    Builder builder(&call);
    if (name == submit_call) {
      submit(call);
    } else if (name == "__kmpc_omp_task_with_deps") {
      await_siblings(builder, call.getArgOperand(3), call.getArgOperand(4));
      submit(call);
    } else if (name == "__kmpc_omp_task_begin_if0") {
      if (Instruction* wait = call.getPrevNode(); wait && callee_name(*wait) == await_call) {
        await_siblings(builder, wait->getOperand(2), wait->getOperand(3));
        wait->eraseFromParent();
      }
      builder.SetInsertPoint(SplitBlockAndInsertIfThen(has_record_, &call, /*Unreachable=*/false));
      call_import(builder, omp::Import::task_begin, reserved_);
    } else if (call.getCalledOperand() == type_.body()) {
      builder.CreateCall(type_.entry(), data_);
    } else if (name == "__kmpc_omp_task_complete_if0") {
      call_import(builder, omp::Import::task_end);
      builder.CreateLifetimeEnd(in_frame_);
    } else {
      return;
    }
    replace(call, builder.getInt32(0));
  }

 private:
  /// The waiting is the parent's, so a task that has already begun ends and begins again.
  void await_siblings(Builder& builder, Value* count, Value* list) const {
    Instruction* place = &*builder.GetInsertPoint();
    Instruction* queued = nullptr;
    Instruction* at_once = nullptr;
    SplitBlockAndInsertIfThenElse(has_record_, place, &queued, &at_once);
    builder.SetInsertPoint(queued);
    call_runtime(builder, "__ferry_await_and_declare", builder.getVoidTy(), {count, list});
    builder.SetInsertPoint(at_once);
    call_import(builder, omp::Import::task_end);
    call_runtime(builder, "__ferry_await_tasks", builder.getVoidTy(), {count, list});
    call_import(builder, omp::Import::task_reserve,
                {builder.getInt32(type_.size()), builder.CreateOr(flags_, omp::undeferred_task)});
    builder.SetInsertPoint(place);
  }

  const TaskType& type_;
  Value* flags_;
  AllocaInst* in_frame_;
  Value* reserved_;
  Value* has_record_;
  Value* data_;
};

void lower_task(CallInst& allocation) {
  const TaskType type(allocation);
  Builder builder(&allocation);
  const NewTask task(builder, type, type.flags(builder));
  type.point_to_shared(builder, task.data());
  for (User* user : SmallVector<User*>(allocation.users())) {
    if (auto* call = dyn_cast<CallInst>(user)) task.lower_use(*call);
  }
  replace(allocation, task.data());
}

/// The arguments of `start` are: (place, thread, task, `if` clause, address of the first iteration,
/// address of the last, step, unused, kind of clause, its value, [is strict], copying function).
void lower_task_loop(CallInst& allocation, CallInst& start) {
  const TaskType type(allocation);
  Builder builder(&allocation);
  Value* pattern = type.add_room(builder);
  type.point_to_shared(builder, pattern);

  builder.SetInsertPoint(&start);
  Type* wide = builder.getInt64Ty();
  Value* one = builder.getInt64(1);
  Value* count = builder.CreateAdd(builder.CreateLoad(wide, start.getArgOperand(5)), one);
  Value* flags = builder.CreateSelect(builder.CreateIsNotNull(start.getArgOperand(3)),
                                      builder.getInt32(0), builder.getInt32(omp::undeferred_task));
  flags = builder.CreateOr(flags, type.flags(builder));
  Value* next = add_local(builder, wide);
  builder.CreateStore(builder.getInt64(0), next);

  BasicBlock* test = start.getParent()->splitBasicBlock(&start, "taskloop");
  builder.SetInsertPoint(&start);
  Value* first = builder.CreateLoad(wide, next);
  Instruction* back = SplitBlockAndInsertIfThen(builder.CreateICmpULT(first, count), &start,
                                                /*Unreachable=*/false);
  back->setSuccessor(0, test);
  builder.SetInsertPoint(back);
  Value* is_strict =
      callee_name(start).ends_with("_5") ? start.getArgOperand(10) : builder.getInt32(0);
  Value* end =
      call_runtime(builder, "__ferry_task_loop_end", wide,
                   {count, first, start.getArgOperand(8), start.getArgOperand(9), is_strict});
  builder.CreateStore(end, next);
  const NewTask task(builder, type, flags);
  builder.CreateMemCpy(task.data(), Align(16), pattern, Align(16), builder.getInt32(type.size()));
  type.point_to_shared(builder, task.data());
  builder.CreateStore(first, TaskType::field(builder, task.data(), first_iteration_offset));
  builder.CreateStore(builder.CreateSub(end, one),
                      TaskType::field(builder, task.data(), last_iteration_offset));
  if (auto* copy = dyn_cast<Function>(start.getArgOperand(start.arg_size() - 1))) {
    Value* is_last = builder.CreateZExt(builder.CreateICmpEQ(end, count), builder.getInt32Ty());
    builder.CreateCall(copy, {task.data(), pattern, is_last});
  }
  task.submit(*back);

  builder.SetInsertPoint(&start);
  type.destroy(builder, pattern);
  builder.CreateLifetimeEnd(pattern);
  start.eraseFromParent();
  replace(allocation, pattern);
}

/// The calls that end the `taskgroup` which `inside` is in.
SmallVector<Instruction*> ends_of_group(Instruction& inside) {
  SmallVector<Instruction*> ends;
  SmallPtrSet<const BasicBlock*, 16> seen;
  for (SmallVector<std::pair<Instruction*, int>> pending{{&inside, 1}}; !pending.empty();) {
    auto [at, depth] = pending.pop_back_val();
    for (; !at->isTerminator(); at = at->getNextNode()) {
      if (callee_name(*at) == "__kmpc_taskgroup") ++depth;
      if (callee_name(*at) == "__kmpc_end_taskgroup" && --depth == 0) break;
    }
    if (depth == 0) {
      ends.push_back(at);
      continue;
    }
    for (BasicBlock* next : successors(at)) {
      if (seen.insert(next).second) pending.emplace_back(&next->front(), depth);
    }
  }
  return ends;
}

void lower_task_reduction(CallInst& start) {
  Builder builder(&start);
  Value* group = call_runtime(builder, "__ferry_begin_task_reduction", start.getType(),
                              {start.getArgOperand(1), start.getArgOperand(2)});
  Value* saved = add_local(builder, start.getType());
  builder.CreateStore(group, saved);
  for (Instruction* end : ends_of_group(start)) {
    builder.SetInsertPoint(end->getNextNode());
    call_runtime(builder, "__ferry_end_task_reduction", builder.getVoidTy(),
                 builder.CreateLoad(start.getType(), saved));
  }
  replace(start, group);
}

/// A task leaves the length of a reduced array in a thread-local variable, which clang forgets to
/// set on the thread that ends the group. The runtime's own variable takes the place of them all.
void share_reduction_lengths(Module& module) {
  for (GlobalVariable& variable : make_early_inc_range(module.globals())) {
    if (!variable.getName().starts_with("reduction_size.")) continue;
    for (Use& use : make_early_inc_range(variable.uses())) {
      auto& user = cast<Instruction>(*use.getUser());
      Builder builder(&user);
      Value* length = call_runtime(builder, "__ferry_reduction_length", builder.getPtrTy(), {});
      isa<CallInst>(user) ? replace(user, length) : use.set(length);
    }
    variable.eraseFromParent();
  }
}

}  // namespace

void lower_tasks(Module& module) {
  share_reduction_lengths(module);
  tie_untied_tasks(module);
  for (CallInst* start : calls_of(module, "__kmpc_taskred_init")) lower_task_reduction(*start);
  for (const StringRef name : {allocate_call, allocate_target_call}) {
    for (CallInst* allocation : calls_of(module, name)) {
      const auto loop = find_if(allocation->users(), [](const User* user) {
        return callee_name(*user).starts_with("__kmpc_taskloop");
      });
      if (loop != allocation->user_end()) {
        lower_task_loop(*allocation, cast<CallInst>(**loop));
      } else {
        lower_task(*allocation);
      }
    }
  }
}

}  // namespace ferry::pass

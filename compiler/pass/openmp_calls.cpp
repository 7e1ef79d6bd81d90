// Maps each of clang's simple OpenMP calls to an import or to a function of the guest runtime.
#include "compiler/pass/openmp_calls.hpp"

#include <llvm/Analysis/ValueTracking.h>

#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

constexpr StringLiteral whole_region_attribute = "ferry.whole_region";

/// Of libomp's `sched_type`, after `LoopStart::kind` has removed the modifiers.
enum LoopKind : uint32_t {
  static_chunked = 33,
  static_blocks = 34,
  dynamic_chunked = 35,
  guided_chunked = 36,
  chosen_at_run_time = 37,
  automatic = 38,
  ordered_offset = 32,
};

uint32_t written_kind(const CallInst& start) {
  constexpr uint32_t without_monotonicity = 0xff;
  return cast<ConstantInt>(start.getArgOperand(2))->getZExtValue() & without_monotonicity;
}

/// Returns the call's replacement, if its result is used.
using Lowering = Value* (*)(Builder&, CallInst&);

Value* nothing(Builder& builder, CallInst& /*call*/) { return builder.getInt32(0); }

template <omp::Import import>
Value* to_import(Builder& builder, CallInst& /*call*/) {
  CallInst* result = call_import(builder, import);
  return result->getType()->isVoidTy() ? static_cast<Value*>(builder.getInt32(0)) : result;
}

/// Clang defines a lock in every file that names it, expecting the linker to join them.
template <omp::Import import, unsigned position>
Value* on_lock(Builder& builder, CallInst& call) {
  auto* lock = cast<GlobalVariable>(call.getArgOperand(position));
  lock->setLinkage(GlobalValue::WeakAnyLinkage);
  call_import(builder, import, lock);
  // For a reduction: combine the values directly.
  return builder.getInt32(1);
}

Value* is_master(Builder& builder, CallInst& call) {
  return call_runtime(builder, "__ferry_is_master", call.getType(), {});
}

Value* copy_private(Builder& builder, CallInst& call) {
  return call_runtime(builder, "__ferry_copy_private", call.getType(),
                      {call.getArgOperand(3), call.getArgOperand(4), call.getArgOperand(5)});
}

/// The loop's bounds must not seem to escape, or they would be reloaded in every iteration.
Value* with_private_bounds(CallInst* call) {
  for (const Use& argument : call->args()) {
    if (argument->getType()->isPointerTy()) {
      call->addParamAttr(argument.getOperandNo(), not_captured(call->getContext()));
    }
  }
  return call;
}

StringRef width_suffix(const CallInst& call) {
  return callee_name(call).rtrim('u').ends_with("8") ? "64" : "32";
}

Value* share_statically(Builder& builder, CallInst& call) {
  const LoopStart start(call);
  return with_private_bounds(call_runtime(
      builder, ("__ferry_static_share" + width_suffix(call)).str(), builder.getVoidTy(),
      {call.getArgOperand(3), call.getArgOperand(4), call.getArgOperand(5), call.getArgOperand(6),
       builder.CreateTrunc(start.chunk(builder), start.counter_type())}));
}

Value* begin_loop(Builder& builder, CallInst& call) {
  const LoopStart start(call);
  return call_import(builder, omp::Import::loop_begin,
                     {start.schedule(builder), start.count(builder), start.chunk(builder)});
}

Value* claim_range(Builder& builder, CallInst& call) {
  return with_private_bounds(
      call_runtime(builder, ("__ferry_claim" + width_suffix(call)).str(), call.getType(),
                   {call.getArgOperand(2), call.getArgOperand(3), call.getArgOperand(4)}));
}

Value* await_tasks(Builder& builder, CallInst& call) {
  return call_runtime(builder, "__ferry_await_tasks", builder.getVoidTy(),
                      {call.getArgOperand(2), call.getArgOperand(3)});
}

Value* own_reduction_copy(Builder& builder, CallInst& call) {
  return call_runtime(builder, "__ferry_task_reduction_copy", call.getType(),
                      {call.getArgOperand(1), call.getArgOperand(2)});
}

struct Rule {
  StringLiteral name;  ///< Without `__kmpc_`, or the counter's type.
  Lowering lowering;   ///< Null for a call that an earlier step removes.
};

using enum omp::Import;

constexpr Rule rules[] = {
    {"global_thread_num", nothing},
    {"push_proc_bind", nothing},
    {"push_num_threads", nullptr},
    {"fork_call", nullptr},
    {"serialized_parallel", to_import<serial_begin>},
    {"end_serialized_parallel", to_import<serial_end>},
    {"barrier", to_import<barrier>},
    {"flush", to_import<fence>},
    {"master", is_master},
    {"end_master", nothing},
    {"single", to_import<single>},
    {"end_single", nothing},
    {"copyprivate", copy_private},
    {"critical", on_lock<lock, 2>},
    {"critical_with_hint", on_lock<lock, 2>},
    {"end_critical", on_lock<unlock, 2>},
    {"reduce", on_lock<lock, 6>},
    {"reduce_nowait", on_lock<lock, 6>},
    {"end_reduce", on_lock<unlock, 2>},
    {"end_reduce_nowait", on_lock<unlock, 2>},
    {"for_static_init", share_statically},
    {"for_static_fini", nothing},
    {"dispatch_init", begin_loop},
    {"dispatch_next", claim_range},
    {"dispatch_fini", to_import<ordered_next>},
    {"dispatch_deinit", nothing},
    {"ordered", to_import<ordered_wait>},
    {"end_ordered", nothing},
    {"omp_task_alloc", nullptr},
    {"omp_task", nullptr},
    {"omp_task_begin_if0", nullptr},
    {"omp_task_complete_if0", nullptr},
    {"omp_taskwait", to_import<task_wait>},
    {"omp_taskyield", nothing},
    {"omp_target_task_alloc", nullptr},
    {"omp_task_with_deps", nullptr},
    {"omp_taskwait_deps_51", await_tasks},
    {"taskgroup", to_import<task_group_begin>},
    {"end_taskgroup", to_import<task_group_end>},
    {"taskloop", nullptr},
    {"taskloop_5", nullptr},
    {"taskred_init", nullptr},
    {"task_reduction_get_th_data", own_reduction_copy},
    {"push_num_teams", nullptr},
    {"fork_teams", nullptr},
    {"cancel", nullptr},
    {"cancellationpoint", nullptr},
    {"cancel_barrier", nullptr},
    // The front end gives a loop with `ordered(n)` to one thread.
    {"doacross_init", nothing},
    {"doacross_fini", nothing},
};

const Rule* rule_for(StringRef callee) {
  if (!callee.consume_front("__kmpc_")) return nullptr;
  for (const StringRef type : {"_4", "_4u", "_8", "_8u"}) callee.consume_back(type);
  const Rule* rule = find_if(rules, [&](const Rule& entry) { return entry.name == callee; });
  return rule != std::end(rules) ? rule : nullptr;
}

}  // namespace

bool is_outlined(const Function& function) {
  return !function.isDeclaration() &&
         (function.getName().contains(".omp") || function.getName().starts_with(target_prefix));
}

Value* ask_setting(Builder& builder, StringRef name, ArrayRef<Value*> arguments) {
  return call_runtime(builder, name, builder.getInt32Ty(), arguments);
}

bool is_supported_openmp_call(StringRef callee) { return rule_for(callee) != nullptr; }

Directive::Directive(const CallInst& call) {
  const Constant* fields = cast<GlobalVariable>(call.getArgOperand(0))->getInitializer();
  flags = cast<ConstantInt>(fields->getOperand(1))->getZExtValue();
  // ";file;function;line;column;;"
  StringRef text;
  getConstantStringInfo(fields->getOperand(4), text);
  const auto take_last = [&text] {
    const auto [rest, field] = text.rsplit(';');
    text = rest;
    return field;
  };
  text = text.trim(';');
  take_last();
  take_last().getAsInteger(10, line);
  function = json::fixUTF8(take_last());
  file = json::fixUTF8(text);
  const json::Object enclosing = facts_of(*call.getFunction());
  if (enclosing.getString("role") == "source") function = *enclosing.getString("name");
}

std::string Directive::name() const { return function + ":" + std::to_string(line); }

bool LoopStart::matches(const Value& value) {
  const StringRef name = callee_name(value);
  return name.starts_with("__kmpc_for_static_init") || name.starts_with("__kmpc_dispatch_init");
}

bool LoopStart::is_static() const { return callee_name(*call_).contains("static"); }

bool LoopStart::is_ordered() const {
  return written_kind(*call_) >= static_chunked + ordered_offset;
}

bool LoopStart::is_whole_region() const { return call_->hasFnAttr(whole_region_attribute); }

void LoopStart::note_scope() const {
  // Any other statement would need braces, and those open a scope.
  const DebugLoc& place = call_->getDebugLoc();
  if (place && isa<DISubprogram>(place->getScope()->getNonLexicalBlockFileScope())) {
    call_->addFnAttr(Attribute::get(call_->getContext(), whole_region_attribute));
  }
}

uint32_t LoopStart::kind() const {
  const uint32_t kind = written_kind(*call_) - (is_ordered() ? ordered_offset : 0);
  // Those above are what the `simd` modifier makes of a static schedule.
  return kind <= automatic ? kind : static_chunked;
}

bool LoopStart::is_one_block_each() const { return kind() == static_blocks || kind() == automatic; }

Type* LoopStart::counter_type() const {
  return call_->getArgOperand(call_->arg_size() - 1)->getType();
}

Value* LoopStart::count(Builder& builder) const {
  Value* last = is_static() ? builder.CreateLoad(counter_type(), call_->getArgOperand(5))
                            : call_->getArgOperand(4);
  return builder.CreateZExt(builder.CreateAdd(last, ConstantInt::get(counter_type(), 1)),
                            builder.getInt64Ty());
}

Value* LoopStart::schedule(Builder& builder) const {
  if (kind() == chosen_at_run_time) return ask_setting(builder, "__ferry_runtime_schedule");
  const omp::Schedule schedule = kind() == dynamic_chunked  ? omp::Schedule::dynamic
                                 : kind() == guided_chunked ? omp::Schedule::guided
                                                            : omp::Schedule::fixed;
  return builder.getInt32(static_cast<uint32_t>(schedule));
}

Value* LoopStart::chunk(Builder& builder) const {
  if (is_one_block_each()) return builder.getInt64(0);
  return builder.CreateZExt(kind() == chosen_at_run_time
                                ? ask_setting(builder, "__ferry_runtime_chunk")
                                : call_->getArgOperand(call_->arg_size() - 1),
                            builder.getInt64Ty());
}

void lower_remaining_calls(Module& module) {
  for (Function& function : make_early_inc_range(module)) {
    const Rule* rule = rule_for(function.getName());
    if (rule == nullptr) continue;
    for (CallInst* call : calls_of(module, function.getName())) {
      Builder builder(call);
      replace(*call, rule->lowering(builder, *call));
    }
    function.eraseFromParent();
  }
}

}  // namespace ferry::pass

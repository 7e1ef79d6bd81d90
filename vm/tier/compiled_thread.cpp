// The checked longjmp makes a system call, and refuses jumps between stacks.
#undef _FORTIFY_SOURCE

#include "vm/tier/compiled_thread.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "vm/interpreter/execution.hpp"
#include "vm/tier/signals.hpp"

namespace ferry {
namespace {

/// The innermost that is in `run` on this thread of the system.
[[gnu::tls_model("initial-exec")]] constinit thread_local CompiledThread* running = nullptr;

/// The instruction behind a service, and where its immediates follow its operands.
struct BulkService {
  Opcode opcode;
  uint8_t operands;
  int8_t index = -1;
  int8_t table = -1;
};

BulkService bulk_service(FerryService service) {
  switch (service) {
    case FERRY_CLEAR_FRAME:
      return {Opcode::global_set, 1};
    case FERRY_MEMORY_GROW:
      return {Opcode::memory_grow, 1};
    case FERRY_MEMORY_INIT:
      return {Opcode::memory_init, 3, 3};
    case FERRY_DATA_DROP:
      return {Opcode::data_drop, 0, 0};
    case FERRY_ELEM_DROP:
      return {Opcode::elem_drop, 0, 0};
    case FERRY_TABLE_GET:
      return {Opcode::table_get, 1, -1, 1};
    case FERRY_TABLE_SET:
      return {Opcode::table_set, 2, -1, 2};
    case FERRY_TABLE_SIZE:
      return {Opcode::table_size, 0, -1, 0};
    case FERRY_TABLE_GROW:
      return {Opcode::table_grow, 2, -1, 2};
    case FERRY_TABLE_FILL:
      return {Opcode::table_fill, 3, -1, 3};
    case FERRY_TABLE_COPY:
      return {Opcode::table_copy, 3, 4, 3};
    case FERRY_TABLE_INIT:
      return {Opcode::table_init, 3, 4, 3};
    case FERRY_NEED_TABLES:
    case FERRY_DEAD_END:
      break;
  }
  return {Opcode::unreachable, 0};
}

}  // namespace

CompiledThread::CompiledThread(DeviceTier& tier, Thread& thread)
    : tier_(tier),
      thread_(thread),
      trace_(tier.max_call_depth_),
      stack_(thread.options().stack_bytes + ThreadOptions::host_stack_bytes) {
  const std::lock_guard lock(tier_.mutex_);
  tier_.threads_.push_back(this);
}

CompiledThread::~CompiledThread() {
  const std::lock_guard lock(tier_.mutex_);
  std::erase(tier_.threads_, this);
}

void CompiledThread::provide_services(FerryInstance& instance) {
  instance.trap = on_trap;
  instance.serve = on_service;
  instance.call = on_call;
}

void CompiledThread::sample() {
  if (!in_guest_) thread_.interrupt(Interrupt::sample);
}

void CompiledThread::on_own_stack(void (*call)(void*), void* argument) {
  system_thread_.store(0, std::memory_order_relaxed);
  stack_.call(call, argument);
}

bool CompiledThread::can_run(const FunctionInstance& function) const {
  return tier_of(*function.instance).max_call_depth_ == tier_.max_call_depth_ &&
         thread_.depth_left() <= tier_.max_call_depth_;
}

Trap CompiledThread::run(FunctionInstance& function, uint32_t depth,
                         std::span<const Value> arguments, std::span<Value> results) {
  if (system_thread_.load(std::memory_order_relaxed) == 0) {
    // The threads of a team are our own, and are called too often to make system calls.
    system_thread_ = signals::prepare_thread({on_fault, on_nudge}, thread_.worker() == 0);
  }
  const FerryFunction& compiled = *tier_of(*function.instance).linker_.find(function.index);
  FerryMark* const place = trace_.place(depth);
  std::ranges::fill(results, Value{});
  std::jmp_buf landing;
  std::jmp_buf* const outer_landing = std::exchange(landing_, &landing);
  CompiledThread* const outer_thread = std::exchange(running, this);
  if (_setjmp(landing) == 0) {
    *place = function.index + 1 + FERRY_PASSED;
    enter_guest();
    compiled.entry(compiled.code, place, reinterpret_cast<const FerryU64*>(arguments.data()),
                   reinterpret_cast<FerryU64*>(results.data()));
    leave_guest();
    *place = 0;
    trap_ = Trap::none;
  }
  landing_ = outer_landing;
  running = outer_thread;
  return trap_;
}

void CompiledThread::interrupt() {
  if (in_guest_) signals::nudge(system_thread_);
}

void CompiledThread::enter_guest() {
  FerryContext& context = trace_.context();
  const interpreter::ThreadState& state = thread_.state();
  context.stack_pointer = state.stack_pointer;
  context.stack_low = state.stack_low;
  context.worker = thread_.worker();
  context.intercepts = state.intercepts;
  context.uses_gates = state.uses_call_gates;
  context.stopping = false;
  // Either this thread sees an interrupt, or its sender sees that it must send a signal.
  in_guest_ = true;
  if (thread_.interrupted()) unwind(Trap::interrupted);
}

void CompiledThread::leave_guest() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  in_guest_.store(false, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread_.set_c_stack(trace_.context().stack_low, trace_.context().stack_pointer);
}

CompiledThread& CompiledThread::begin_host_code() {
  CompiledThread& self = *running;
  if (self.thread_.native_stack_exhausted()) self.unwind(Trap::call_stack_exhausted);
  self.leave_guest();
  return self;
}

void CompiledThread::end_host_code(Trap trap) {
  if (trap != Trap::none) unwind(trap);
  enter_guest();
}

void CompiledThread::unwind(Trap trap) {
  if (in_guest_) leave_guest();
  trap_ = trap;
  _longjmp(*landing_, 1);
}

void CompiledThread::on_trap(int trap) { running->unwind(static_cast<Trap>(trap)); }

FerryU64 CompiledThread::on_service(int service, const FerryU64* arguments) {
  CompiledThread& self = begin_host_code();
  const BulkService bulk = bulk_service(static_cast<FerryService>(service));
  if (bulk.opcode == Opcode::unreachable) self.unwind(Trap::unreachable);
  const auto immediate = [&](int8_t at) {
    return at < 0 ? 0 : static_cast<uint32_t>(arguments[at]);
  };
  FerryU64 operands[3] = {};
  std::copy_n(arguments, bulk.operands, operands);
  self.end_host_code(interpreter::run_bulk(self.thread_, bulk.opcode, immediate(bulk.index),
                                           immediate(bulk.table),
                                           reinterpret_cast<std::byte*>(operands)));
  return operands[0];
}

void CompiledThread::on_call(FerryMark* place, const FerryU64* arguments, FerryU64* results) {
  CompiledThread& self = begin_host_code();
  const Instance& instance = self.thread_.instance();
  const uint32_t mark = *place;
  // The callee has a frame of the interpreter's in a backtrace, or a new mark.
  *place = 0;
  FunctionInstance* callee = nullptr;
  if (mark == FERRY_INDIRECT_MARK) {
    const FerryContext& context = self.trace_.context();
    const Trap trap = interpreter::find_callee(instance.table(context.table), context.element,
                                               instance.module().types[context.type], callee);
    if (trap != Trap::none) self.unwind(trap);
  } else {
    callee = &instance.function(mark - 1);
  }
  self.end_host_code(self.thread_.call_from_native(*callee, self.trace_.depth_at(place),
                                                   reinterpret_cast<const Value*>(arguments),
                                                   reinterpret_cast<Value*>(results)));
}

bool CompiledThread::on_fault(const void* address) {
  if (running == nullptr || !running->in_guest_) return false;
  CompiledThread& self = *running;
  if (self.trace_.is_overflow(address) || self.stack_.is_overflow(address)) {
    self.unwind(Trap::call_stack_exhausted);
  }
  Memory& memory = self.thread_.memory();
  const std::optional<uint64_t> offset = memory.offset_of(address);
  if (!offset) return false;
  self.leave_guest();
  if (memory.settle_fault(*offset)) {
    self.enter_guest();
    return true;
  }
  // The interpreter counts from the origin, and an address below that wraps around.
  const uint64_t last = *offset - memory.null_guard();
  self.unwind(interpreter::trap_of_access(
      *offset < memory.null_guard() ? static_cast<uint32_t>(last) : last, self.thread_.state()));
}

void CompiledThread::on_nudge(uintptr_t pc) {
  if (running == nullptr || !running->in_guest_ || !running->thread_.interrupted()) return;
  if (tier_of(running->thread_.instance()).linker_.holds(pc)) running->unwind(Trap::interrupted);
  running->trace_.context().stopping = true;
  signals::nudge_later();
}

}  // namespace ferry

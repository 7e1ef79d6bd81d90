// Runs a program's OpenMP imports on the device's cores.
#include "vm/api/openmp_binding.hpp"

#include <algorithm>

#include "common/wasm/openmp_types.hpp"

namespace ferry::api {

OpenMpBinding::OpenMpBinding(omp::Options options, std::function<void(bool)> set_aborting)
    : set_aborting_(std::move(set_aborting)), runtime_(*this, options) {}

HostFunction OpenMpBinding::bind(omp::Import import) {
  using enum omp::Import;
  const bool crosses = import == parallel || import == parallel_for || import == serial_begin ||
                       import == serial_end || import == task_reserve || import == task_end;
  return {.type = omp::type_of(import),
          .call =
              [this, import, crosses](Thread& thread, std::span<const Value> arguments,
                                      std::span<Value> results) {
                return crosses ? cross_construct(thread, import, arguments, results)
                               : invoke(thread, import, arguments, results);
              },
          .pure = true};
}

Trap OpenMpBinding::invoke(Thread& thread, omp::Import import, std::span<const Value> arguments,
                           std::span<Value> results) {
  const unsigned worker = thread.worker();
  uint64_t words[omp::max_parameters];
  std::ranges::transform(arguments, words, &Value::low);
  uint64_t result = 0;
  if (runtime_.invoke(worker, import, words, result)) {
    if (!results.empty()) results[0] = {result};
    return Trap::none;
  }

  const std::lock_guard lock(failure_mutex_);
  // With no other worker left to ask, the failure is forgotten: the caller may be rolled back.
  const Failure failure = runtime_.in_region() ? failure_ : std::exchange(failure_, {});
  if (worker == 0 && !failure.backtrace.frames.empty()) {
    helper_backtrace_ = failure.backtrace;
    thread.forget_backtrace();
  }
  if (const char* misuse = runtime_.misuse()) return thread.fail(fmt::format("OpenMP: {}", misuse));
  if (failure.trap == Trap::host_error) return thread.fail(failure.message);
  return failure.trap == Trap::none ? Trap::interrupted : failure.trap;
}

Trap OpenMpBinding::cross_construct(Thread& thread, omp::Import import,
                                    std::span<const Value> arguments, std::span<Value> results) {
  thread.set_intercepts(false);
  const Trap trap = invoke(thread, import, arguments, results);
  thread.set_intercepts(&thread == threads_[0] && runtime_.in_initial_task());
  return trap;
}

void OpenMpBinding::note_trap(unsigned worker, Trap trap) {
  // An interruption is the effect of another cause, and the default.
  if (trap == Trap::interrupted) return;
  const std::lock_guard lock(failure_mutex_);
  if (failure_.trap != Trap::none) return;
  const Thread& thread = *threads_[worker];
  failure_ = {trap, thread.error_message(), worker == 0 ? Backtrace{} : thread.backtrace()};
}

void OpenMpBinding::close_constructs() {
  runtime_.reset();
  threads_[0]->set_intercepts(true);
  failure_ = {};
}

Backtrace OpenMpBinding::recover() {
  close_constructs();
  return std::exchange(helper_backtrace_, {});
}

void OpenMpBinding::begin_team(unsigned size) {
  for (unsigned worker = 1; worker < size; ++worker) {
    if (threads_[worker] != nullptr) continue;
    Thread& helper = *helpers_.emplace_back(
        std::make_unique<Thread>(threads_[0]->instance(), threads_[0]->options()));
    helper.set_worker(worker);
    helper.set_intercepts(false);
    threads_[worker] = &helper;
  }
}

void OpenMpBinding::end_team() {
  if (!aborting_.exchange(false)) return;
  for (Thread* thread : threads_) {
    if (thread != nullptr) thread->clear_interrupt(Interrupt::sibling);
  }
  set_aborting_(false);
}

omp::Stack OpenMpBinding::stack(unsigned worker) {
  return {threads_[worker]->stack_low(), threads_[worker]->stack_pointer()};
}

void OpenMpBinding::set_stack(unsigned worker, omp::Stack stack) {
  threads_[worker]->set_c_stack(stack.low, stack.pointer);
}

bool OpenMpBinding::call(unsigned worker, uint32_t table_index, omp::Signature signature,
                         std::span<const uint64_t> arguments) {
  Thread& thread = *threads_[worker];
  Value values[4];
  std::ranges::transform(arguments, values, [](uint64_t word) { return Value{word}; });
  const Trap trap = thread.instance().module().tables.empty()
                        ? Trap::undefined_element
                        : thread.call_indirect(0, table_index, omp::type_of(signature),
                                               {values, arguments.size()}, {});
  if (trap != Trap::none) note_trap(worker, trap);
  return trap == Trap::none;
}

uint8_t* OpenMpBinding::writable(unsigned worker, uint32_t address, uint32_t size) {
  Memory& memory = threads_[worker]->memory();
  uint8_t* bytes = memory.writable(address, size);
  if (bytes == nullptr) note_trap(worker, memory.trap_for(address, size));
  return bytes;
}

bool OpenMpBinding::cancelled(unsigned /*worker*/) {
  return threads_[0]->interrupted(Interrupt::stop) ||
         threads_[0]->interrupted(Interrupt::race_lost);
}

void OpenMpBinding::interrupt(unsigned worker) {
  threads_[worker]->interrupt(Interrupt::sibling);
  if (!aborting_.exchange(true)) set_aborting_(true);
}

}  // namespace ferry::api

// Everything behind a Program: the instance, the providers of its imports, and its limits.
#include "vm/api/machine.hpp"

#include <algorithm>

#include "common/wasm/private_memory.hpp"

namespace ferry::api {
namespace {

omp::Options openmp_options(const ProgramOptions& options) {
  const auto policy = omp::parse_task_policy(options.tasks);
  if (!policy) fail("no task policy is named \"{}\"", printable(options.tasks));
  return {.workers = options.threads, .tasks = *policy};
}

Instance& initialized(Instance& instance) {
  if (const Trap trap = instance.initialize(); trap != Trap::none) {
    fail("a data or element segment does not fit: {}", describe(trap));
  }
  return instance;
}

void append_frames(Trapped& trapped, const Backtrace& backtrace) {
  if (trapped.omitted_frames != 0) {
    trapped.omitted_frames += backtrace.frames.size();
  } else {
    for (const BacktraceFrame& frame : backtrace.frames) {
      trapped.backtrace.push_back(frame.instance->module().function_name(frame.function));
    }
  }
  trapped.omitted_frames += backtrace.omitted;
}

}  // namespace

Machine::Machine(const std::shared_ptr<const Module>& module, const Imports& imports,
                 const ProgramOptions& options)
    : reservations_(plan_reservations(*module, options)),
      wasi_(options.wasi),
      offloader_(options.offloader_ ? options.offloader_(module) : nullptr),
      instance_(
          module, [&](const Import& import) { return resolve(import, imports, options); },
          instance_options(*module)),
      tier_(initialized(instance_), options, reservations_),
      thread_(instance_, reservations_.thread),
      timeout_(options.timeout) {
  if (timeout_) watchdog_.emplace([this] { interrupt(); });
  wasi_.set_processors(omp::Options{.workers = options.threads}.team_size());
  if (openmp_) openmp_->attach(thread_);
  if (offloader_ && tier_.supply() != nullptr) offloader_->deliver_code_to(*tier_.supply());
  if (offloader_) offloader_->attach(instance_);
  wasi_.observe_strings([this](uint32_t address, uint32_t size) {
    if (offloader_) offloader_->keep_until_touched(address, size);
  });
}

Machine::~Machine() {
  // Both are made before the instance, but use it until they end.
  offloader_.reset();
  openmp_.reset();
}

InstanceOptions Machine::instance_options(const Module& module) const {
  InstanceOptions result;
  result.max_memory_pages = reservations_.memory_pages;
  result.guarded = reservations_.native;
  result.explicit_bounds = reservations_.explicit_bounds;
  if (offloader_) offloader_->prepare(result);
  // A function that has returned may have left a copy of a secret on the stack.
  result.clear_frames = result.watch_writes && std::ranges::any_of(module.imports, is_keep_private);
  return result;
}

std::optional<External> Machine::resolve(const Import& import, const Imports& imports,
                                         const ProgramOptions& options) {
  if (const auto* definition = imports.find(import.module, import.name)) return bind(*definition);
  if (is_keep_private(import)) return tell_offloader(&Offloader::keep_private);
  if (import.module == "ferry.v1" && import.name == "release_private") {
    return tell_offloader(&Offloader::release_private);
  }
  if (const auto construct = OpenMpBinding::find(import)) {
    if (!openmp_) {
      openmp_ = std::make_unique<OpenMpBinding>(openmp_options(options),
                                                [this](bool aborting) { abort_waits(aborting); });
    }
    return openmp_->bind(*construct);
  }
  return wasi_.find(import);
}

HostFunction Machine::bind(const Imports::Definition& definition) {
  if (std::ranges::count(definition.type.results, ValueType::funcref) != 0) {
    fail("a host function cannot return a funcref");
  }
  return {definition.type,
          [this, callback = definition.callback](Thread& thread, std::span<const Value> arguments,
                                                 std::span<Value> results) {
            Guest guest(*this, thread);
            try {
              callback(guest, arguments, results);
            } catch (const Trapped& trapped) {
              const bool is_plain =
                  trapped.cause != Trap::host_error && trapped.cause != Trap::none;
              return is_plain ? trapped.cause : thread.fail(trapped.what());
            } catch (...) {
              thread.forget_backtrace();
              throw;
            }
            return Trap::none;
          }};
}

HostFunction Machine::tell_offloader(void (Offloader::*tell)(uint32_t, uint32_t)) {
  return {{{ValueType::i32, ValueType::i32}, {}},
          [this, tell](Thread&, std::span<const Value> arguments, std::span<Value>) {
            if (offloader_)
              (*offloader_.*tell)(arguments[0].as<uint32_t>(), arguments[1].as<uint32_t>());
            return Trap::none;
          }};
}

Trap Machine::begin_call() {
  if (stopped_) throw Trapped(Trap::interrupted, std::string(describe(Trap::interrupted)));
  if (phase_ == Phase::broken) fail("the module's start function or _initialize did not finish");
  running_ = true;
  if (watchdog_) {
    call_start_ = std::chrono::steady_clock::now();
    watchdog_->arm(*timeout_);
  }
  if (phase_ == Phase::fresh && !await_code()) return Trap::interrupted;
  const Trap trap = phase_ == Phase::fresh ? start() : Trap::none;
  phase_ = trap == Trap::none ? Phase::ready : Phase::broken;
  return trap;
}

bool Machine::await_code() try {
  CodeSupply* supply = tier_.supply();
  return supply == nullptr || supply->await_code([this] { return thread_.interrupted(); });
} catch (...) {
  end_call();
  throw;
}

void Machine::finish_compiling() {
  CodeSupply* supply = tier_.supply();
  if (supply == nullptr) return;
  const auto never = std::chrono::steady_clock::time_point::max();
  supply->finish(timeout_ ? call_start_ + std::min(*timeout_, never - call_start_) : never,
                 [this] { return stopped_.load(); });
}

Trap Machine::start() {
  const Trap trap = module().start ? thread_.call(*module().start, {}, {}) : Trap::none;
  const auto initialize = module().find_export("_initialize", ExternalKind::function);
  if (trap != Trap::none || !initialize) return trap;
  if (module().type_of(*initialize) != FunctionType{}) {
    return thread_.fail("_initialize must have no parameters and no results");
  }
  return thread_.call(*initialize, {}, {});
}

bool Machine::end_call() {
  running_ = false;
  const bool timed_out = watchdog_ && watchdog_->disarm();
  if (timed_out) withdraw_interrupt();
  return timed_out;
}

void Machine::stop() {
  stopped_ = true;
  interrupt();
}

void Machine::resume() {
  stopped_ = false;
  withdraw_interrupt();
}

void Machine::interrupt() {
  thread_.interrupt();
  wasi_.stop();
}

void Machine::withdraw_interrupt() {
  thread_.clear_interrupt();
  wasi_.resume();
  if (stopped_) interrupt();
}

void Machine::abort_waits(bool aborting) {
  if (!aborting) wasi_.resume();
  if (aborting || thread_.interrupted(Interrupt::stop)) wasi_.stop();
}

Report Machine::detach_server() {
  if (running_) fail("the server cannot be detached during a call");
  Report report = offloader_ ? std::exchange(offloader_, nullptr)->finish() : Report{};
  report.tier = tier_.report();
  return report;
}

Trapped Machine::explain(Trap trap, const Thread& thread, bool outermost, bool timed_out) {
  const bool ran_out = timed_out && trap == Trap::interrupted;
  Trapped trapped(trap, trap == Trap::host_error ? thread.error_message()
                        : ran_out                ? "time limit reached"
                                                 : std::string(describe(trap)));
  if (outermost && openmp_) append_frames(trapped, openmp_->recover());
  append_frames(trapped, thread.backtrace());
  if (outermost && trap != Trap::exit) wasi_.restore_terminals();

  const size_t depth = trapped.backtrace.size() + trapped.omitted_frames;
  if (trap == Trap::exit) {
    trapped.exit_status = wasi_.exit_status();
  } else if (trap == Trap::call_stack_exhausted) {
    trapped.limit = depth + 1 >= thread.options().max_call_depth ? Limit::depth : Limit::stack;
  } else if (trap == Trap::interrupted) {
    trapped.limit = ran_out ? Limit::time : Limit::none;
  } else if (memory().reached_limit()) {
    trapped.limit = Limit::memory;
  }
  return trapped;
}

}  // namespace ferry::api

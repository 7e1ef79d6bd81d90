// Loads libraries, serves what their code asks for, and binds that code to the OpenMP runtime.
#include "vm/native/runner.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "common/wasm/c_stack.hpp"
#include "common/wasm/initial_state.hpp"
#include "common/wasm/null_guard.hpp"
#include "common/wasm/openmp_types.hpp"
#include "vm/native/guest_thread.hpp"
#include "vm/native/tables.hpp"
#include "vm/native/team_hold.hpp"

namespace ferry {
namespace {

using Kind = Outcome::Kind;
using Clock = std::chrono::steady_clock;

struct Compiled {
  std::shared_ptr<void> library;
  FerryEntry* entry = nullptr;
  FerryFindCallback* find_callback = nullptr;
  FerryFindTeamUse* find_team_use = nullptr;
};

Compiled open_library(const std::filesystem::path& path, uint32_t function) {
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("cannot load compiled code: {}", ::dlerror());
  Compiled compiled{std::shared_ptr<void>(handle, ::dlclose)};
  const auto* version = static_cast<const int*>(::dlsym(handle, "ferry_abi"));
  if (version == nullptr || *version != FERRY_NATIVE_ABI) {
    fail("{} is not compiled code of this version of Ferry", path.native());
  }
  compiled.find_callback = reinterpret_cast<FerryFindCallback*>(::dlsym(handle, "ferry_callback"));
  compiled.find_team_use = reinterpret_cast<FerryFindTeamUse*>(::dlsym(handle, "ferry_team_use"));
  compiled.entry =
      reinterpret_cast<FerryFindFunction*>(::dlsym(handle, "ferry_function"))(function);
  if (compiled.entry == nullptr) fail("{} has no function {}", path.native(), function);
  return compiled;
}

const Module& checked(const Module& module) {
  if (!imports_only_functions(module)) fail("the module imports a memory, a table or a global");
  return module;
}

}  // namespace

class Runner::State final : public GuestProcess, private omp::Guest {
 public:
  State(std::shared_ptr<const Module> module, GuestMemory& guest_memory, RunnerOptions options)
      : GuestProcess{guest_memory, null_guard_of(*module)},
        module_(std::move(module)),
        options_(options),
        c_stack_(find_c_stack(*module_)),
        tables_(checked(*module_)),
        openmp_(*this, options.openmp) {
    FerryContext context{};
    context.memory = memory.base();
    context.memory_size = &memory_size_;
    context.trap = [](FerryContext* self, int trap) {
      static_cast<GuestThread*>(self)->stop(static_cast<Trap>(trap));
    };
    context.serve = on_service;
    context.openmp = on_openmp;
    for (std::optional<GuestThread>& thread : threads_) {
      thread.emplace(*this, context);
      ++context.worker;
    }
  }

  void load(uint32_t function, const std::filesystem::path& library) {
    compiled_[function] = open_library(library, function);
  }
  bool loaded(uint32_t function) const { return compiled_.contains(function); }

  void set_device_team_size(uint32_t size) { team_hold_.set_device_size(size); }

  Outcome call(uint32_t function, std::span<const Value> arguments, std::span<Value> globals,
               uint32_t depth_left) {
    const auto found = compiled_.find(function);
    if (found == compiled_.end()) fail("function {} is not loaded", function);
    const FunctionType& type = module_->type_of(function);
    if (arguments.size() != type.parameters.size() || globals.size() != module_->globals.size()) {
      fail("a call of {} has the wrong number of arguments or globals",
           module_->function_name(function));
    }
    GuestThread& main = *threads_[0];
    running_ = &found->second;
    team_hold_.begin_call(running_->find_team_use);
    globals_ = globals;
    memory_size_ = uint64_t{memory.pages()} * page_size;
    main.globals = reinterpret_cast<uint64_t*>(globals.data());
    if (c_stack_) set_stack(0, {c_stack_->low, globals[c_stack_->pointer_global].as<uint32_t>()});

    Outcome outcome{.results = std::vector<Value>(type.results.size())};
    if (!main.run(running_->entry, depth_left, reinterpret_cast<const uint64_t*>(arguments.data()),
                  reinterpret_cast<uint64_t*>(outcome.results.data()))) {
      return explain_stop();
    }
    if (c_stack_) globals_[c_stack_->pointer_global] = Value::of(threads_[0]->stack_pointer);
    openmp_.reset();
    outcome.held_team = team_hold_.explanation();
    return outcome;
  }

  void cancel() {
    cancel_requested = true;
    for (const std::optional<GuestThread>& thread : threads_) thread->signal();
  }

 private:
  Outcome explain_stop() {
    const char* misuse = openmp_.misuse();
    openmp_.reset();
    const std::optional<Stop> stop = first_stop.take();
    if (misuse != nullptr) return {Kind::trap, Trap::host_error, misuse};
    if (!stop) return {Kind::abandoned, Trap::none, "the call was cancelled"};
    if (stop->kind == Kind::trap)
      return {Kind::trap, stop->trap, std::string(describe(stop->trap))};
    if (stop->import) {
      const Import& import = module_->import_of(*stop->import);
      return {stop->kind, Trap::none, printable(fmt::format("{}.{}", import.module, import.name))};
    }
    return {stop->kind, Trap::none, stop->reason != nullptr ? stop->reason : exception_text_};
  }

  /// Runs host code that may throw, which abandons the call.
  bool attempt(auto&& action) {
    try {
      return action();
    } catch (const std::exception& error) {
      if (first_stop.note({Kind::abandoned, Trap::none, nullptr})) {
        exception_text_ = printable(error.what());
      }
      return false;
    }
  }

  bool pass(Trap trap) {
    if (trap != Trap::none) first_stop.note({Kind::trap, trap});
    return trap == Trap::none;
  }

  /// Does `work` for compiled code, which is unwound if the answer is false.
  static uint64_t as_host(FerryContext* context, auto&& work) {
    auto& thread = static_cast<GuestThread&>(*context);
    auto& state = static_cast<State&>(thread.process());
    thread.check_native_stack();
    thread.leave_guest();
    uint64_t result = 0;
    if (!state.attempt([&] { return work(state, thread, result); })) thread.unwind();
    thread.resume_guest();
    return result;
  }

  static uint64_t on_service(FerryContext* context, int service, const uint64_t* arguments) {
    return as_host(context, [&](State& state, GuestThread& /*thread*/, uint64_t& result) {
      return state.serve(static_cast<FerryService>(service), arguments, result);
    });
  }

  static uint64_t on_openmp(FerryContext* context, uint32_t depth, int number,
                            const uint64_t* arguments) {
    return as_host(context, [&](State& state, GuestThread& thread, uint64_t& result) {
      const auto import = static_cast<omp::Import>(number);
      const uint32_t outer = std::exchange(thread.depth_left, depth - 1);
      const bool done = state.invoke(thread, import, arguments, result);
      thread.depth_left = outer;
      return done;
    });
  }

  bool invoke(const GuestThread& thread, omp::Import import, const uint64_t* arguments,
              uint64_t& result) {
    if (import == omp::Import::parallel || import == omp::Import::parallel_for) {
      return start_region(thread, import, arguments);
    }
    if (import == omp::Import::query && team_hold_.answer(arguments, result)) return true;
    if (import == omp::Import::serial_begin && may_offer(thread)) {
      options_.accelerator->pass_over("its `if` clause is false");
    }
    return openmp_.invoke(thread.worker, import, arguments, result);
  }

  bool start_region(const GuestThread& thread, omp::Import import, const uint64_t* arguments) {
    std::array<uint64_t, omp::max_parameters> own{};
    std::copy_n(arguments, omp::info(import).parameters.size(), own.begin());
    const bool observes_team = team_hold_.apply(import, own, !openmp_.in_region());
    std::optional<LoopLaunch> launch;
    if (may_offer(thread) && import == omp::Import::parallel_for) {
      launch = describe_loop(omp::decode_loop(arguments));
    } else if (may_offer(thread)) {
      options_.accelerator->pass_over(
          "its region is not one loop of independent iterations, as with `linear`, `ordered`, "
          "`scan`, a `firstprivate` variable that changes, tasks, or statements beside the loop");
    }
    if (launch) {
      launch->observes_team = observes_team;
      const LoopResult result = options_.accelerator->offer(*launch);
      if (result.ran) return true;
      leave_room(result, own);
    }
    const Clock::time_point start = launch ? Clock::now() : Clock::time_point();
    uint64_t unused = 0;
    if (!openmp_.invoke(thread.worker, import, own.data(), unused)) return false;
    if (launch) options_.accelerator->ran_on_cpu(*launch, Clock::now() - start);
    return true;
  }

  bool serve(FerryService service, const uint64_t* arguments, uint64_t& result) {
    switch (service) {
      case FERRY_HOST_CALL:
        first_stop.note({.kind = Kind::host_call, .import = static_cast<uint32_t>(arguments[0])});
        return false;
      case FERRY_DEAD_END:
        first_stop.note({Kind::host_call, Trap::none, "exit, abort or a failed assertion"});
        return false;
      case FERRY_LEFT_OUT:
        first_stop.note({Kind::host_call, Trap::none, "a C++ stream through a pointer alone"});
        return false;
      case FERRY_NEED_TABLES:
        // Only one thread may use tables that change.
        if (options_.owns_tables && !openmp_.in_region()) return true;
        first_stop.note({Kind::host_call, Trap::none, "the device's tables or segments"});
        return false;
      case FERRY_MEMORY_GROW:
        result = grow_memory(static_cast<uint32_t>(arguments[0]));
        return true;
      case FERRY_MEMORY_INIT:
        return pass(initialise_memory(arguments[0], arguments[1], arguments[2],
                                      tables_.data(static_cast<uint32_t>(arguments[3]))));
      default:
        return pass(tables_.perform(service, arguments, result));
    }
  }

  uint64_t memory_size() { return std::atomic_ref(memory_size_).load(std::memory_order_relaxed); }

  uint32_t grow_memory(uint32_t delta) {
    const std::lock_guard lock(growing_);
    const std::optional<uint32_t> before = memory.grow(delta);
    std::atomic_ref(memory_size_).store(uint64_t{memory.pages()} * page_size);
    return before.value_or(UINT32_MAX);
  }

  Trap initialise_memory(uint64_t to, uint64_t from, uint64_t count,
                         std::span<const uint8_t> data) {
    if (to + count > memory_size() || from + count > data.size()) return Trap::memory_out_of_bounds;
    std::copy_n(data.data() + from, count, threads_[0]->memory + to);
    return Trap::none;
  }

  bool may_offer(const GuestThread& thread) const {
    return options_.accelerator != nullptr && thread.worker == 0 && !openmp_.in_region();
  }

  /// Nothing if the runtime would trap, or one of the loop's functions is an import.
  std::optional<LoopLaunch> describe_loop(const omp::Loop& loop) {
    LoopLaunch launch{.loop = loop,
                      .stack = stack(0),
                      .depth_left = threads_[0]->depth_left,
                      .cancelled = &cancel_requested};
    const auto resolve = [&](uint32_t element, omp::Signature signature, uint32_t& function) {
      return running_->find_callback(element, static_cast<uint32_t>(signature)) != nullptr &&
             tables_.resolve(0, element, type_of(signature), function) == Trap::none &&
             function >= module_->imported_functions();
    };
    const bool sound = resolve(loop.body, omp::Signature::range, launch.body) &&
                       (loop.partial_size == 0 ||
                        (resolve(loop.init, omp::Signature::two_addresses, launch.init) &&
                         resolve(loop.merge, omp::Signature::two_addresses, launch.merge)));
    return sound ? std::optional(launch) : std::nullopt;
  }

  /// Changes the arguments of `parallel_for` for what else is running.
  static void leave_room(const LoopResult& result, std::span<uint64_t> arguments) {
    enum { count = 2, schedule = 7, chunk = 8, threads = 9 };
    if (result.threads != 0 && omp::is_open(arguments[threads])) {
      arguments[threads] = omp::limited(arguments[threads], result.threads) | omp::at_most;
    }
    if (result.taken == 0) return;
    // A share is to end on time, even if one of its threads is held up.
    arguments[count] -= result.taken;
    arguments[schedule] = static_cast<uint64_t>(omp::Schedule::dynamic);
    arguments[chunk] = 1 + arguments[count] / 1024;
  }

  // omp::Guest.

  void begin_team(unsigned size) override {
    team_size_ = size;
    for (unsigned worker = 1; worker < size; ++worker) {
      threads_[worker]->globals = threads_[0]->globals;
      threads_[worker]->depth_left = threads_[0]->depth_left;
    }
  }

  void end_team() override {
    for (unsigned worker = 0; worker < team_size_; ++worker) {
      threads_[worker]->interrupted.store(false, std::memory_order_relaxed);
    }
  }

  omp::Stack stack(unsigned worker) override {
    return {threads_[worker]->stack_low, threads_[worker]->stack_pointer};
  }

  void set_stack(unsigned worker, omp::Stack stack) override {
    threads_[worker]->stack_low = stack.low;
    // A member's stack may lie on the heap, above the program's own.
    threads_[worker]->stack_high = std::max(stack.pointer, c_stack_.value_or(CStack{}).top);
    threads_[worker]->stack_pointer = stack.pointer;
  }

  bool call(unsigned worker, uint32_t element, omp::Signature signature,
            std::span<const uint64_t> arguments) override {
    GuestThread& thread = *threads_[worker];
    if (FerryEntry* entry = running_->find_callback(element, static_cast<uint32_t>(signature))) {
      return attempt(
          [&] { return thread.run(entry, thread.depth_left, arguments.data(), nullptr); });
    }
    uint32_t function = 0;
    if (pass(tables_.resolve(0, element, type_of(signature), function))) {
      first_stop.note({Kind::host_call, Trap::none, "the device's tables"});
    }
    return false;
  }

  uint8_t* writable(unsigned worker, uint32_t address, uint32_t size) override {
    if (uint64_t{address} + size <= memory_size()) return threads_[worker]->memory + address;
    pass(Trap::memory_out_of_bounds);
    return nullptr;
  }

  bool cancelled(unsigned /*worker*/) override { return cancel_requested; }

  void interrupt(unsigned worker) override {
    threads_[worker]->interrupted = true;
    threads_[worker]->signal();
  }

  std::shared_ptr<const Module> module_;
  RunnerOptions options_;
  std::optional<CStack> c_stack_;
  Tables tables_;
  std::unordered_map<uint32_t, Compiled> compiled_;

  const Compiled* running_ = nullptr;
  std::span<Value> globals_;
  uint64_t memory_size_ = 0;
  std::mutex growing_;
  std::string exception_text_;
  unsigned team_size_ = 1;
  TeamHold team_hold_;
  std::array<std::optional<GuestThread>, omp::max_team_size> threads_;
  omp::Runtime openmp_;  ///< Last, so that its threads end first.
};

Runner::Runner(std::shared_ptr<const Module> module, GuestMemory& memory, RunnerOptions options)
    : state_(std::make_unique<State>(std::move(module), memory, options)) {}

Runner::~Runner() = default;

void Runner::load(uint32_t function, const std::filesystem::path& library) {
  state_->load(function, library);
}

bool Runner::loaded(uint32_t function) const { return state_->loaded(function); }

void Runner::set_device_team_size(uint32_t size) { state_->set_device_team_size(size); }

Outcome Runner::call(uint32_t function, std::span<const Value> arguments, std::span<Value> globals,
                     uint32_t depth_left) {
  return state_->call(function, arguments, globals, depth_left);
}

void Runner::cancel() { state_->cancel(); }

void Runner::clear_cancel() { state_->cancel_requested = false; }

}  // namespace ferry

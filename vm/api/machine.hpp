// Everything behind a Program: the instance, the providers of its imports, and its limits.
#pragma once

#include <atomic>

#include "ferry/embed.hpp"
#include "vm/api/address_space.hpp"
#include "vm/api/openmp_binding.hpp"
#include "vm/api/tier_binding.hpp"
#include "vm/api/watchdog.hpp"
#include "vm/offload/client/offloader.hpp"
#include "vm/runtime/thread.hpp"
#include "vm/wasi/wasi.hpp"

namespace ferry::api {

class Machine {
 public:
  Machine(const std::shared_ptr<const Module>& module, const Imports& imports,
          const ProgramOptions& options);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  const Module& module() const { return instance_.module(); }
  Memory& memory() const { return instance_.memory(); }
  Thread& main_thread() { return thread_; }

  /// Runs `body`, which enters guest code on `thread` and gives a Trap. Throws Trapped.
  template <typename Body>
  void execute(Thread& thread, Body body) {
    const bool outermost = !running_;
    Trap trap = outermost ? begin_call() : Trap::none;
    if (trap == Trap::none) trap = body();
    const bool timed_out = outermost && end_call();
    if (trap != Trap::none) throw explain(trap, thread, outermost, timed_out);
  }

  void stop();
  void resume();
  Report detach_server();
  TierReport tier_report() const { return tier_.report(); }
  void finish_compiling();

 private:
  InstanceOptions instance_options(const Module& module) const;
  std::optional<External> resolve(const Import& import, const Imports& imports,
                                  const ProgramOptions& options);
  HostFunction bind(const Imports::Definition& definition);
  /// A host function that passes an address and a size to the offloader, if there is one.
  HostFunction tell_offloader(void (Offloader::*tell)(uint32_t, uint32_t));

  Trap begin_call();
  bool await_code();
  Trap start();
  /// Whether the time ran out.
  bool end_call();
  void interrupt();
  void withdraw_interrupt();
  void abort_waits(bool aborting);
  Trapped explain(Trap trap, const Thread& thread, bool outermost, bool timed_out);

  const Reservations reservations_;
  Wasi wasi_;
  std::shared_ptr<Offloader> offloader_;
  std::unique_ptr<OpenMpBinding> openmp_;  ///< Null for a module without OpenMP.
  Instance instance_;
  TierBinding tier_;
  Thread thread_;

  enum class Phase : uint8_t { fresh, ready, broken };
  Phase phase_ = Phase::fresh;
  bool running_ = false;
  std::atomic<bool> stopped_ = false;
  std::optional<std::chrono::nanoseconds> timeout_;
  std::chrono::steady_clock::time_point call_start_;  ///< Of the latest, if there is a timeout.
  std::optional<Watchdog> watchdog_;
};

}  // namespace ferry::api

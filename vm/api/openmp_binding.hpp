// Runs a program's OpenMP imports on the device's cores, with a Thread for each worker.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "vm/openmp/runtime.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::api {

class OpenMpBinding final : omp::Guest {
 public:
  /// `set_aborting` is told when a failed region's workers must leave their waits, and when they
  /// all have.
  OpenMpBinding(omp::Options options, std::function<void(bool)> set_aborting);

  static std::optional<omp::Import> find(const Import& import) {
    return omp::find_import(import.module, import.name);
  }
  HostFunction bind(omp::Import import);
  /// Before any import is called.
  void attach(Thread& main) {
    threads_[0] = &main;
    main.on_unwind([this] { close_constructs(); });
    main.instance().set_team_size(runtime_.default_team_size());
  }

  /// Forgets a trap that has unwound the whole guest. If it began on a thread other than the main
  /// one, gives that thread's calls.
  Backtrace recover();

 private:
  void begin_team(unsigned size) override;
  void end_team() override;
  omp::Stack stack(unsigned worker) override;
  void set_stack(unsigned worker, omp::Stack stack) override;
  bool call(unsigned worker, uint32_t table_index, omp::Signature signature,
            std::span<const uint64_t> arguments) override;
  bool has_room_to_nest(unsigned worker) override { return threads_[worker]->has_native_room(); }
  uint8_t* writable(unsigned worker, uint32_t address, uint32_t size) override;
  bool cancelled(unsigned worker) override;
  void interrupt(unsigned worker) override;

  Trap invoke(Thread& thread, omp::Import import, std::span<const Value> arguments,
              std::span<Value> results);
  /// For an import that enters or leaves a region or a task, inside which no call is offloaded.
  Trap cross_construct(Thread& thread, omp::Import import, std::span<const Value> arguments,
                       std::span<Value> results);
  void close_constructs();
  void note_trap(unsigned worker, Trap trap);

  /// The first trap since the guest was last unwound.
  struct Failure {
    Trap trap = Trap::none;
    std::string message;
    Backtrace backtrace;
  };

  std::function<void(bool)> set_aborting_;
  std::array<Thread*, omp::max_team_size> threads_ = {};
  std::vector<std::unique_ptr<Thread>> helpers_;
  std::atomic<bool> aborting_ = false;
  std::mutex failure_mutex_;
  Failure failure_;
  Backtrace helper_backtrace_;
  omp::Runtime runtime_;  ///< Last, so that its threads end first.
};

}  // namespace ferry::api

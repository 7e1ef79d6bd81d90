// What the OpenMP runtime needs from whatever executes guest code: the interpreter or native code.
#pragma once

#include <cstdint>
#include <span>

namespace ferry::omp {

/// A C stack in guest memory. It grows down from `pointer`, and passing `low` must trap.
struct Stack {
  uint32_t low = 0;
  uint32_t pointer = 0;
};

/// The type of a guest function that the runtime calls. None has a result.
enum class Signature : uint8_t {
  one_address,    ///< (i32)
  two_addresses,  ///< (i32, i32)
  range,          ///< (i32, i64, i64, i32)
};

/// Worker 0 is the thread that runs the program. Workers from 1 to max_team_size - 1 are threads of
/// the runtime, each always the same thread. Unless it says otherwise, a function that takes a
/// worker is called on that worker's thread.
class Guest {
 public:
  virtual ~Guest() = default;

  /// Called on worker 0 when a region wants a team. If the helpers are at work for another of the
  /// program's threads, it gives false, and the region has one thread.
  virtual bool claim_helpers() { return true; }

  /// Called on worker 0 before a team of more than one starts. Readies workers 1 to size - 1, with
  /// worker 0's globals and what is left of its call depth.
  virtual void begin_team(unsigned size) = 0;

  /// Called on worker 0 once the others have left guest code. Withdraws every `interrupt`.
  virtual void end_team() = 0;

  virtual Stack stack(unsigned worker) = 0;
  virtual void set_stack(unsigned worker, Stack stack) = 0;

  /// Calls a function of table 0, whose index and type are unchecked so far. It is re-entered when
  /// a worker runs a task while it waits. It must return, not jump, when the guest traps or is
  /// interrupted: the result is then false, and the Guest remembers the first cause.
  virtual bool call(unsigned worker, uint32_t table_index, Signature signature,
                    std::span<const uint64_t> arguments) = 0;

  /// Whether `call` may go on nesting. If not, new tasks run at once, which needs no `call`.
  virtual bool has_room_to_nest(unsigned /*worker*/) { return true; }

  /// Guest memory for an atomic access, or null after noting an out-of-bounds trap. The runtime
  /// holds nothing while it uses the bytes, so a fault may jump out to the innermost `call`.
  virtual uint8_t* writable(unsigned worker, uint32_t address, uint32_t size) = 0;

  /// Whether the program is being stopped from outside. Waiting workers poll this.
  virtual bool cancelled(unsigned worker) = 0;

  /// Called on any worker when another has failed: makes `worker`'s calls return false soon.
  virtual void interrupt(unsigned worker) = 0;
};

}  // namespace ferry::omp

// What a walk knows of memory: the accesses so far, and the values that loads give.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/wasm/opcode.hpp"
#include "profiler/symbolic/solver.hpp"

namespace ferry::profiler {

struct Access {
  Polynomial address;
  Polynomial size;
  bool write = false;
  Premises premises = Premises::none;
  bool bulk = false;  ///< The size is that of a copy or fill, and not of an element.
};

/// Closed, from the first byte to just past the last.
struct Extent {
  Polynomial begin;
  Polynomial end;
};
std::optional<Extent> extent_of(Solver& solver, const Access& access);

/// The terms of `address` that are the same throughout a call.
Polynomial closed_part(const Polynomial& address);

/// A load from a closed address gives what was there when the call started, unless an earlier walk
/// saw the call write there. For advice, the call's own frames also keep what is stored in them.
class MemoryModel {
 public:
  explicit MemoryModel(Solver& solver);

  void record(Access access) { accesses_.push_back(std::move(access)); }
  Polynomial load(const Polynomial& address, Opcode opcode);
  /// `loop` is the counter of the innermost loop around the store, and `nested` says whether the
  /// store might not happen.
  void store(const Polynomial& address, uint32_t size, const Polynomial& value, AtomId loop,
             bool nested);
  void copy(const Polynomial& to, const Polynomial& from, const Polynomial& size, AtomId loop);
  /// For a slot that unknown code may have changed.
  void forget(const Polynomial& address);
  void drop_frames_below(const Polynomial& stack_pointer);

  /// From the stack pointer at the start of the call.
  std::optional<double> frame_offset(const Polynomial& address) const;
  const std::vector<Access>& accesses() const { return accesses_; }
  /// The size of each load that was taken to give what was there at the start, by address.
  const std::map<Polynomial, uint32_t>& steady_loads() const { return steady_; }

  /// After a walk: whether some of those were overwritten. If so, it is ready for a better walk.
  bool start_again();

 private:
  struct Slot {
    Polynomial value;
    uint32_t size = 0;
    AtomId loop = no_atom;
  };

  Polynomial unknown(const Polynomial& address, Opcode opcode);
  void mark_overwritten(const Access& write);

  Solver& solver_;
  Atoms& atoms_;
  Polynomial stack_pointer_;
  std::vector<Access> accesses_;
  std::map<Polynomial, uint32_t> steady_;
  std::map<double, Slot> slots_;  ///< By frame_offset.
  std::set<Polynomial> changing_;
};

}  // namespace ferry::profiler

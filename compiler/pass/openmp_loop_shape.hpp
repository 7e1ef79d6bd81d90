// Finds the one work-sharing loop of a region, and tells whether any ranges of it may run anywhere.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>

#include <optional>
#include <vector>

#include "compiler/pass/openmp_calls.hpp"

namespace ferry::pass {

/// A region is a prologue, which finds the bounds and makes the private variables; the loop; and an
/// epilogue, which stores `lastprivate` values and combines reductions.
struct LoopShape {
  /// Nothing unless the function has exactly one work-sharing loop, whose reductions, if any, are
  /// of numbers or fixed arrays of them. Splits blocks, so that the loop is a set of whole ones.
  static std::optional<LoopShape> find(llvm::Function& region);

  /// Whether running the prologue and epilogue once for each range, on any thread, is the same as
  /// running them once for each thread.
  bool is_divisible() const;

  /// A field for each of `reduced`, or null without reductions.
  llvm::StructType* partial_type() const;

  LoopStart start;
  llvm::CallInst* claim = nullptr;  ///< Asks for the next range, unless the schedule is static.
  llvm::CallInst* end = nullptr;    ///< First in its block.
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> blocks = {};

  llvm::CallInst* reduce = nullptr;
  std::vector<llvm::AllocaInst*> reduced = {};  ///< The thread's private copies.

  /// The other OpenMP calls outside the loop, all of which a divisible loop does without.
  std::vector<llvm::CallInst*> other_calls = {};
};

}  // namespace ferry::pass

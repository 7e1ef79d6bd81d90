// Turns a region that is just one loop into a function over a range of iterations, which the
// server can give to its threads, to a GPU, or to both.
#pragma once

#include <optional>

#include "compiler/pass/openmp_context.hpp"
#include "compiler/pass/openmp_loop_shape.hpp"

namespace ferry::pass {

class ParallelLoop {
 public:
  /// Nothing if the region needs a team whose threads each run all of it.
  static std::optional<ParallelLoop> find(llvm::Function& region);

  /// Null without reductions. Otherwise the context must end with a field of this type, which gets
  /// the value that each partial starts from.
  llvm::StructType* partial_type() const { return shape_.partial_type(); }

  /// Writes the rest of the launcher, whose context is at `address`.
  void launch(Builder& builder, const RegionContext& context, llvm::Value* address,
              llvm::Value* threads) const;

 private:
  explicit ParallelLoop(LoopShape shape) : shape_(std::move(shape)) {}

  LoopShape shape_;
};

}  // namespace ferry::pass

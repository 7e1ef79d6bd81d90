// The context of a parallel region: its captured variables, as the launcher lays them out.
#pragma once

#include <string>
#include <vector>

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

/// Clang's function for a region has two parameters about the thread, then the captured variables.
inline constexpr unsigned first_capture = 2;

struct RegionContext {
  llvm::Function* region = nullptr;
  std::string name;
  /// A field for each captured variable, and perhaps more after those.
  llvm::StructType* type = nullptr;
  /// Whether the field holds the value of a variable whose address `region` expects.
  std::vector<bool> by_value;

  /// A new helper of the region, named after it, whose first parameter is an address.
  llvm::Function* add_helper(llvm::StringRef suffix, llvm::ArrayRef<llvm::Type*> more) const;

  /// A helper that holds a copy of the region's code. Its first parameter is the context.
  llvm::Function* add_copy(llvm::StringRef suffix, llvm::ArrayRef<llvm::Type*> more = {}) const;
};

}  // namespace ferry::pass

// Turns each parallel region into a launcher, as common/wasm/openmp_abi.hpp describes it.
#pragma once

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Instructions.h>

#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

inline constexpr llvm::StringLiteral fork_call = "__kmpc_fork_call";

/// Where a fork's operands reach the captured variables.
inline constexpr unsigned first_captured_operand = 3;

/// With debug information, a region's function only passes its arguments on to one that has the
/// source's types. Null if there is no such call.
llvm::CallInst* call_of_typed_twin(llvm::Function& region);

/// The function that clang outlined for a `fork_call`.
inline llvm::Function& region_of(const llvm::CallInst& fork) {
  return llvm::cast<llvm::Function>(*fork.getArgOperand(2));
}

/// The parameters of each region's function.
using Captures = llvm::MapVector<llvm::Function*, std::vector<Declared>>;

void lower_regions(llvm::Module& module, const Captures& captures);

}  // namespace ferry::pass

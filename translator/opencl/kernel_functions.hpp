// The functions that a kernel can reach, and what in them only a CPU can do.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/ir/ir.hpp"
#include "common/wasm/openmp_abi.hpp"

namespace ferry::opencl {

struct KernelFunction {
  /// Without the code of paths that can only end in a trap, such as a failed assertion's message.
  ir::Function code;
  /// The first thing in it or its callees that a kernel cannot do. Empty if there is none.
  std::string obstacle;
  // These two leave out the calls that are obstacles.
  uint64_t operations = 0;
  uint32_t depth = 1;
};

class KernelFunctions {
 public:
  /// `body` has the type of a loop's body, and will be given one iteration at a time.
  KernelFunctions(const Module& module, uint32_t body);

  const Module& module() const { return module_; }

  /// `function` must not be imported. Throws Error if it is too large to look at.
  const KernelFunction& get(uint32_t function);

  /// Why a kernel cannot perform this node, as in "it calls printf". Empty if it can.
  std::string obstacle(const ir::Function& function, const ir::Node& node);

  bool is_stack_pointer(uint32_t global) const { return stack_pointer_ == global; }
  /// The OpenMP import that a call node calls, with the right type.
  std::optional<omp::Import> openmp_import(const ir::Node& call) const;

 private:
  std::string call_obstacle(const ir::Function& function, const ir::Node& call);

  const Module& module_;
  uint32_t body_;
  std::optional<uint32_t> tls_base_;
  std::optional<uint32_t> stack_pointer_;
  std::map<uint32_t, KernelFunction> functions_;
  /// The chain of calls that is being looked at.
  std::vector<uint32_t> open_;
  uint64_t nodes_ = 0;
};

}  // namespace ferry::opencl

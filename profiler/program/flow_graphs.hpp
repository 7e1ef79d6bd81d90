// The flow graphs of a module's functions, within one budget.
#pragma once

#include <memory>

#include "common/wasm/module.hpp"
#include "profiler/program/budget.hpp"
#include "profiler/program/flow_graph.hpp"

namespace ferry::profiler {

/// Builds each function's graph when it is first asked for.
class FlowGraphs {
 public:
  FlowGraphs(const Module& module, std::optional<uint32_t> stack_pointer_global);

  /// Null for an import, and for a function that is over the limits.
  const FlowGraph* of(uint32_t function);

 private:
  const Module& module_;
  std::optional<uint32_t> stack_pointer_global_;
  Budget steps_;
  Budget nodes_;
  std::unordered_map<uint32_t, std::unique_ptr<FlowGraph>> graphs_;
};

}  // namespace ferry::profiler

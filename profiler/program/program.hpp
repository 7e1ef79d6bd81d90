// A module as the analyses see it: its facts, its first memory, its calls and its flow graphs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/ir/call_graph.hpp"
#include "common/wasm/c_stack.hpp"
#include "profiler/program/facts.hpp"
#include "profiler/program/flow_graph.hpp"

namespace ferry::profiler {

using ir::CallGraph;

class Program {
 public:
  explicit Program(const Module& analysed);

  /// The source's name if there is one.
  std::string name(uint32_t function) const;
  /// Whether the compiler says that it is from the user's source.
  bool is_users(uint32_t function) const { return facts.function(function) != nullptr; }
  /// What the memory starts with at `address`.
  uint32_t initial_word(uint32_t address) const;
  /// Whether variables or literals may lie at `address`.
  bool is_static(int64_t address) const;

  const Module& module;
  const Facts facts;
  const std::optional<CStack> c_stack;
  const CallGraph calls;
  FlowGraphs graphs;

 private:
  std::vector<const DataSegment*> data_segments_;  ///< By ascending offset.
  int64_t static_begin_ = 0;
  int64_t static_end_ = 0;
};

}  // namespace ferry::profiler

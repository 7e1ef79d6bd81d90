// A module as the analyses see it: its facts, its first memory and table, and its flow graphs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/wasm/c_stack.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/openmp_types.hpp"
#include "profiler/program/facts.hpp"
#include "profiler/program/flow_graphs.hpp"

namespace ferry::profiler {

class Program {
 public:
  explicit Program(const Module& analysed);

  /// The source's name if there is one.
  std::string name(uint32_t function) const;
  /// Whether the compiler says that it is from the user's source.
  bool is_users(uint32_t function) const { return facts.function(function) != nullptr; }
  std::optional<omp::Import> openmp_import(uint32_t function) const;
  /// What the first table starts with at `element`.
  std::optional<uint32_t> table_function(int64_t element) const;
  /// What the memory starts with at `address`.
  uint32_t initial_word(uint32_t address) const;
  /// Whether variables or literals may lie at `address`.
  bool is_static(int64_t address) const;

  const Module& module;
  const Facts facts;
  const std::optional<CStack> c_stack;
  FlowGraphs graphs;

 private:
  std::vector<std::optional<omp::Import>> openmp_imports_;
  std::vector<const ElementSegment*> table_segments_;  ///< By ascending offset, as is the next.
  std::vector<const DataSegment*> data_segments_;
  int64_t static_begin_ = 0;
  int64_t static_end_ = 0;
};

}  // namespace ferry::profiler

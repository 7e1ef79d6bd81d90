// Who may call whom.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "common/ir/ir.hpp"
#include "common/wasm/openmp_types.hpp"

namespace ferry::ir {

/// Its vertices are the functions, then one for each type. An indirect call is an edge to its
/// type, and from there edges lead to every function of that type whose address is taken. Starting
/// a parallel region or a task is a call of its body.
class CallGraph {
 public:
  static constexpr uint32_t none = UINT32_MAX;

  explicit CallGraph(const Module& module);

  const Module& module() const { return module_; }

  /// What the first table starts with at `element`.
  std::optional<uint32_t> table_function(int64_t element) const;
  std::optional<omp::Import> openmp_import(uint32_t function) const {
    return function < openmp_imports_.size() ? openmp_imports_[function] : std::nullopt;
  }
  /// Whether the module has an instruction that changes a table.
  bool changes_tables() const { return changes_tables_; }
  /// Whether an indirect call can find only the callees of its type's vertex.
  bool knows_tables() const;

  uint32_t size() const { return static_cast<uint32_t>(callees_.size()); }
  bool is_function(uint32_t vertex) const { return vertex < module_.functions.size(); }
  uint32_t type_vertex(uint32_t type_index) const;
  /// Of a call instruction of any kind.
  uint32_t callee_vertex(Opcode opcode, uint32_t index) const {
    return info(opcode).immediate == Immediate::function ? index : type_vertex(index);
  }
  std::span<const uint32_t> callees(uint32_t vertex) const { return callees_[vertex]; }
  std::span<const uint32_t> callers(uint32_t vertex) const { return callers_[vertex]; }
  bool has_loop(uint32_t vertex) const { return traits_[vertex].loops; }
  bool uses_reference_global(uint32_t vertex) const { return traits_[vertex].reference_global; }
  /// Whether it lies on a cycle.
  bool is_recursive(uint32_t vertex) const { return traits_[vertex].recursive; }
  /// Whether it makes a tail call, other than a direct one of itself.
  bool makes_tail_calls(uint32_t vertex) const { return traits_[vertex].tail_calls; }

  /// Whether the module has a try_table. If not, an exception ends a call just as a trap does, and
  /// may_throw and may_be_caught are always false.
  bool has_handlers() const { return has_handlers_; }
  /// Whether a call of it may end in an exception.
  bool may_throw(uint32_t vertex) const { return traits_[vertex].throws; }
  /// For `build`. It refers to this graph.
  Throwers throwers() const {
    return {[this](Opcode call, uint32_t index) { return may_throw(callee_vertex(call, index)); }};
  }
  /// Whether an exception that leaves it may meet a handler in the module after which the program
  /// goes on. This is a guess, which must only decide where code runs.
  bool may_be_caught(uint32_t vertex) const { return traits_[vertex].caught; }

  /// The strongly connected components, callees before their callers.
  const std::vector<std::vector<uint32_t>>& components() const { return components_; }

  using Filter = std::function<bool(uint32_t vertex)>;
  /// For each vertex, the next on a short path to a `goal`; itself if it is one; or `none`. Paths
  /// avoid indirect calls if they can, and vertices that are `blocked` always.
  std::vector<uint32_t> paths_to(const Filter& goal, const Filter& blocked = nullptr) const;

  /// For each vertex, whether it lies on a cycle that has no `blocked` vertex.
  std::vector<bool> on_cycles(const Filter& blocked) const;

 private:
  struct Traits {
    bool loops = false;
    bool reference_global = false;
    bool recursive = false;
    bool tail_calls = false;
    bool throws = false;
    bool caught = false;
  };

  bool scan(uint32_t function);
  void find_exception_paths();
  void add_openmp_bodies(uint32_t function, Budget& budget);
  void add_any_body(uint32_t function, omp::Signature signature);
  void take_address(uint32_t function);
  std::vector<std::vector<uint32_t>> find_components(const Filter& blocked) const;
  bool is_cycle(const std::vector<uint32_t>& component) const;

  const Module& module_;
  std::vector<std::optional<omp::Import>> openmp_imports_;
  std::unordered_map<int64_t, uint32_t> table_;
  bool changes_tables_ = false;
  bool has_handlers_ = false;
  /// By signature, the vertex of its type.
  std::unordered_map<omp::Signature, uint32_t> body_types_;
  std::vector<std::vector<uint32_t>> callees_;
  std::vector<std::vector<uint32_t>> callers_;
  std::vector<Traits> traits_;
  std::vector<std::vector<uint32_t>> components_;
};

}  // namespace ferry::ir

// Proves a bound on what a function touches, trusting nothing but its bytecode.
#include <algorithm>
#include <map>

#include "profiler/profiler.hpp"
#include "profiler/program/flow_graph.hpp"
#include "profiler/symbolic/walker.hpp"

namespace ferry {
namespace {

using namespace profiler;

constexpr uint64_t max_steps = 2'000'000;
constexpr int max_call_depth = 24;
/// The device evaluates every step for every call.
constexpr size_t max_exact_steps = 400;
constexpr size_t conditions_in_range = 8;
/// Ranges that start this close are joined even if the first has no fixed end.
constexpr double near_start = 64;

struct NoProof {};
struct TooLong : NoProof {};

/// The walk takes it that a call which has begun also ends, and that no other thread interferes.
bool is_provable(const FlowGraph* graph) {
  return graph != nullptr && std::ranges::none_of(graph->nodes, [](const Node& node) {
           return node.kind == ir::Kind::caught || node.has(OpcodeFlags::atomic);
         });
}

class ProofWalker : public Walker {
 public:
  ProofWalker(const Module& module, FlowGraphs& graphs, Solver& solver)
      : Walker(module, solver), graphs_(graphs) {}

 private:
  std::optional<Polynomial> on_call(const Call& call) override {
    const FlowGraph* graph = call.function ? graphs_.of(*call.function) : nullptr;
    if (!is_provable(graph) || ++depth_ > max_call_depth) throw NoProof();
    Return result = walk(*graph, call);
    --depth_;
    // Flow graphs take it that a call leaves the stack pointer as it was.
    if (result.stack_pointer && *result.stack_pointer != call.stack_pointer) throw NoProof();
    return result.result;
  }
  void on_grow() override { throw NoProof(); }

  FlowGraphs& graphs_;
  int depth_ = 0;
};

enum class Use : uint8_t { read, write, steady };

/// Joins the extents that start at a fixed distance from one another.
class RangeBuilder {
 public:
  explicit RangeBuilder(Solver& solver) : solver_(solver) {}

  void add(const Extent& extent, Use use) {
    groups_[{use, extent.begin.variable_part()}].emplace(extent.begin.constant_part(), extent.end);
  }

  /// Extents with at most `gap` bytes between them become one range.
  std::vector<ProvenRange> ranges(double gap) {
    std::vector<ProvenRange> ranges;
    for (const auto& [key, extents] : groups_) {
      const auto& [use, base] = key;
      for (auto next = extents.begin(); next != extents.end();) {
        const double start = next->first;
        double reach = start;
        std::vector<Polynomial> ends{base + start};
        for (; next != extents.end() && next->first <= reach + gap; ++next) {
          ends.push_back(next->second);
          reach = std::max(reach,
                           (next->second - base).as_constant().value_or(next->first + near_start));
        }
        ranges.push_back({formula(base + start), formula(solver_.maximum(ends) - ends[0]),
                          use != Use::write, use == Use::write, use == Use::steady});
      }
    }
    return ranges;
  }

  /// Ranges of no bytes, whose size has a value only if the conditions hold.
  std::vector<ProvenRange> checks() {
    std::vector<ProvenRange> ranges;
    const std::span<const Polynomial> conditions = solver_.conditions;
    for (size_t first = 0; first < conditions.size(); first += conditions_in_range) {
      Polynomial size = 0;
      for (const Polynomial& condition :
           conditions.subspan(first, std::min(conditions_in_range, conditions.size() - first))) {
        const Polynomial holds = solver_.atoms.formula(Operation::less, {-1, condition});
        size = solver_.atoms.formula(Operation::require, {holds, size});
      }
      ranges.push_back({formula(0), formula(size), true, false, false});
    }
    return ranges;
  }

 private:
  Expression formula(const Polynomial& value) const {
    Expression expression = solver_.atoms.expression(value);
    if (expression.empty() || !value.exact()) throw TooLong();
    return expression;
  }

  Solver& solver_;
  std::map<std::pair<Use, Polynomial>, std::multimap<double, Polynomial>> groups_;
};

ProvenFootprint footprint_of(const MemoryModel& memory, Solver& solver) {
  RangeBuilder builder(solver);
  for (const Access& access : memory.accesses()) {
    const std::optional<Extent> extent = extent_of(solver, access);
    if (!extent) throw NoProof();
    builder.add(*extent, access.write ? Use::write : Use::read);
  }
  for (const auto& [address, size] : memory.steady_loads()) {
    builder.add({address, address + size}, Use::steady);
  }
  // With no access, no condition can matter.
  if (memory.accesses().empty()) return {};
  const size_t conditions = solver.conditions.size();
  for (const double gap : {0, 64, 4096}) {
    ProvenFootprint footprint{builder.ranges(gap)};
    std::ranges::move(builder.checks(), std::back_inserter(footprint.ranges));
    if (footprint.ranges.size() <= ProvenFootprint::max_ranges) return footprint;
    solver.conditions.resize(conditions);
  }
  throw TooLong();
}

/// Exactly if that is short enough, and else for all but tiny sizes.
ProvenFootprint shortest_footprint(const MemoryModel& memory, Solver& solver) {
  const size_t conditions = solver.conditions.size();
  try {
    ProvenFootprint exact = footprint_of(memory, solver);
    size_t steps = 0;
    for (const ProvenRange& range : exact.ranges)
      steps += range.address.steps().size() + range.size.steps().size();
    if (steps <= max_exact_steps) return exact;
  } catch (const TooLong&) {
  }
  solver.conditions.resize(conditions);
  solver.presumes_sizes = true;
  return footprint_of(memory, solver);
}

}  // namespace

std::optional<ProvenFootprint> proven_footprint(const Module& module, uint32_t function,
                                                std::optional<uint32_t> stack_pointer_global) try {
  FlowGraphs graphs(module, stack_pointer_global);
  const FlowGraph* graph = graphs.of(function);
  if (!is_provable(graph)) return std::nullopt;
  Budget budget(max_steps);
  Atoms atoms(budget);
  Solver solver(atoms, Rigour::proof);
  ProofWalker walker(module, graphs, solver);
  walker.run(function, *graph);
  return shortest_footprint(walker.memory(), solver);
} catch (const NoProof&) {
  return std::nullopt;
} catch (const OverBudget&) {
  return std::nullopt;
}

}  // namespace ferry

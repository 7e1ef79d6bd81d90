// Gives each node of a flow graph its value, in program order.
#include "profiler/symbolic/walker.hpp"

#include <algorithm>
#include <map>

#include "common/wasm/opcode_sets.hpp"
#include "profiler/symbolic/trip_count.hpp"

namespace ferry::profiler {
namespace {

constexpr int max_lookahead = 12;
constexpr int max_reload_depth = 4;
/// A value that has more sources than this is unknown.
constexpr size_t max_sources = 8;
/// Of a loop that halves or doubles what it tests.
constexpr double scaling_iterations = 16;

}  // namespace

/// One walk of one function.
class Walker::Activation {
 public:
  Activation(Walker& walker, const FlowGraph& graph, const Call& call)
      : walker_(walker),
        solver_(walker.solver_),
        atoms_(walker.atoms_),
        graph_(graph),
        call_(call),
        values_(graph.nodes.size()),
        premises_(graph.guards.size()) {
    premises_[0] = call.premises;
  }

  Return run() {
    atoms_.spend(graph_.nodes.size() + graph_.guards.size());
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      const Node& node = graph_[id];
      if (!graph_.needed[id]) continue;
      if (node.kind == ir::Kind::constant) values_[id] = constant(node);
      if (node.kind != ir::Kind::parameter) continue;
      values_[id] = id < call_.arguments.size() ? call_.arguments[id] : call_.stack_pointer;
    }
    for (BlockId id = 0; id < graph_.blocks.size(); ++id) run_block(id);
    Return result;
    if (graph_.result) result.result = values_[*graph_.result];
    if (graph_.final_stack_pointer) result.stack_pointer = values_[*graph_.final_stack_pointer];
    return result;
  }

 private:
  void run_block(BlockId at) {
    // This is done here, in program order, so that `holds` need not recurse.
    if (const auto untested = graph_.guards[graph_.facts[at].guard].untested) premises(*untested);
    if (const Loop* loop = graph_.facts[at].loop; loop && loop->header == at) {
      const OpenLoop open = count(*loop);
      walker_.on_loop_begin(graph_, *loop, open);
      walker_.loops_.push_back(open);
      ends_.push_back(loop->last);
    }
    for (const NodeId phi : graph_.blocks[at].phis) {
      if (!graph_.needed[phi]) continue;
      values_[phi] = graph_.is_variable(phi)
                         ? carried(phi, Polynomial::of(walker_.innermost_loop()))
                         : merged(graph_[phi]);
    }
    for (const NodeId id : graph_.blocks[at].nodes) perform(id);
    for (; !ends_.empty() && ends_.back() == at; ends_.pop_back()) {
      walker_.loops_.pop_back();
      walker_.on_loop_end();
    }
  }

  const Polynomial& input(const Node& node, size_t place) const {
    return values_[node.operands[place]];
  }
  uint32_t guard_of(const Node& node) const { return graph_.facts[node.block].guard; }
  Arithmetic arithmetic(const Node& node) {
    return {solver_, node.is_wide(), premises(guard_of(node))};
  }

  template <typename ValueOf>
  static Comparison<Polynomial> with_values(const Comparison<NodeId>& test, ValueOf value_of) {
    return {test.relation, test.wide, test.is_signed, value_of(test.left), value_of(test.right)};
  }
  Comparison<Polynomial> with_values(const Comparison<NodeId>& test) const {
    return with_values(test, [&](NodeId id) { return values_[id]; });
  }

  Premises assuming(Premises known, Condition condition) {
    for (const Comparison<NodeId>& test : comparisons_in(graph_, condition)) {
      known = Arithmetic(solver_, test.wide, known).assume(with_values(test));
    }
    return known;
  }

  Premises premises(uint32_t guard) {
    std::vector<uint32_t> path;
    for (uint32_t at = guard; !premises_[at]; at = graph_.guards[at].parent) path.push_back(at);
    for (auto at = path.rbegin(); at != path.rend(); ++at) {
      const Guard& next = graph_.guards[*at];
      const Premises before = *premises_[next.parent];
      premises_[*at] = holds(next) ? assuming(before, next.condition) : before;
    }
    return *premises_[guard];
  }

  bool holds(const Guard& guard) {
    if (!guard.untested) return true;
    const Node& remainder = graph_[guard.condition.value];
    const std::optional<Premises> known = premises_[*guard.untested];
    const Polynomial& count = input(remainder, 0);
    return known && solver_.proves(input(remainder, 1) - count, *known) &&
           solver_.ensure(count - 1, *known);
  }

  Polynomial constant(const Node& node) {
    return Arithmetic(solver_, node.is_wide(), Premises::none)
        .normal(static_cast<double>(FlowGraph::number(node)));
  }

  Polynomial evaluate(const Node& node) {
    if (node.is(Opcode::select)) return selected(node);
    if (!graph_.is_arithmetic(node)) return atoms_.unknown(node.is_wide());
    return arithmetic(node).apply(node.opcode, input(node, 0), values_[node.operands.back()]);
  }

  Polynomial selected(const Node& node) {
    const Premises known = premises(guard_of(node));
    const Condition first{node.operands[2], true};
    const std::vector<Comparison<NodeId>> tests = comparisons_in(graph_, first);
    std::optional<Comparison<Polynomial>> test;
    if (tests.size() == 1 && tests[0].wide == node.is_wide()) test = with_values(tests[0]);
    return arithmetic(node).choose({{input(node, 0), assuming(known, first)},
                                    {input(node, 1), assuming(known, {first.value, false})}},
                                   test);
  }

  Polynomial merged(const Node& node) {
    if (node.operands.size() > max_sources) return atoms_.unknown(node.is_wide());
    const std::vector<uint32_t>& paths = graph_.facts[node.block].entries;
    const bool guarded = paths.size() == 2 && node.operands.size() == 2;
    std::vector<Alternative> alternatives;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      alternatives.push_back({input(node, i), guarded ? premises(paths[i]) : Premises::none});
    }
    return arithmetic(node).choose(std::move(alternatives));
  }

  Polynomial carried(NodeId id, const Polynomial& counter) {
    const Node& node = graph_.nodes[id];
    const Evolution& evolution = graph_.evolutions.at(id);
    Arithmetic here(solver_, node.is_wide(), Premises::none);
    switch (evolution.kind) {
      case Evolution::Kind::steps: {
        const int64_t fixed =
            node.is_wide() ? evolution.constant : static_cast<int32_t>(evolution.constant);
        Polynomial step = static_cast<double>(fixed);
        for (const NodeId added : evolution.added) step = step + values_[added];
        for (const NodeId subtracted : evolution.subtracted) step = step - values_[subtracted];
        return here.normal(input(node, 0) + step * counter);
      }
      case Evolution::Kind::drifts:
        return here.normal(input(node, 0) + atoms_.unknown(node.is_wide()));
      case Evolution::Kind::scales:
        return atoms_.unknown(node.is_wide());
      case Evolution::Kind::replaced:
        break;
    }
    if (auto sources = sources_of(id)) return here.choose(*std::move(sources));
    const Polynomial later = atoms_.unknown(node.is_wide(), Atom::Kind::loaded, {input(node, 0)});
    return solver_.rigorous() ? later : here.choose({{input(node, 0)}, {later}});
  }

  /// The value of a node that is the same in every iteration of the loop.
  /// Compilers load a field again after every store that might have changed it.
  std::optional<Polynomial> invariant(NodeId id, const Loop& loop, int depth) {
    const Node& node = graph_.nodes[id];
    if (loop.follows(node)) return values_[id];
    const bool loads = node.has(OpcodeFlags::loads);
    if ((!loads && !node.is(Opcode::i32_add)) || depth >= max_reload_depth) return std::nullopt;
    const std::optional<Polynomial> first = invariant(node.operands[0], loop, depth + 1);
    if (!first) return std::nullopt;
    if (loads) {
      const Polynomial loaded = walker_.memory_.load(address(node, *first), node.opcode);
      return Atoms::is_closed(loaded) ? std::optional(loaded) : std::nullopt;
    }
    const std::optional<Polynomial> second = invariant(node.operands[1], loop, depth + 1);
    if (!second) return std::nullopt;
    return Arithmetic(solver_, false, Premises::none).normal(*first + *second);
  }

  /// What a loop's variable can be, if it is only ever swapped, reset, loaded again or masked.
  std::optional<std::vector<Alternative>> sources_of(NodeId variable) {
    const Loop& loop = *graph_.facts[graph_[variable].block].loop;
    std::vector<Alternative> sources;
    std::vector<NodeId> seen{variable};
    for (size_t next = 0; next < seen.size(); ++next) {
      if (seen.size() > 4 * max_sources || sources.size() > max_sources) return std::nullopt;
      const Node& node = graph_.nodes[seen[next]];
      const Node& mask = graph_.nodes[node.operands.empty() ? graph_.zero : node.operands.back()];
      if (const std::optional<Polynomial> same = invariant(seen[next], loop, 0)) {
        sources.push_back({*same});
      } else if (node.opcode == Opcode::i32_and && mask.kind == ir::Kind::constant &&
                 FlowGraph::number(mask) >= 0) {
        sources.push_back({atoms_.between(0, static_cast<double>(FlowGraph::number(mask)))});
      } else if (node.is(Opcode::select) ||
                 (node.kind == ir::Kind::phi && node.operands.size() <= max_sources + 1)) {
        const size_t count = node.kind == ir::Kind::phi ? node.operands.size() : 2;
        for (const NodeId source : std::span(node.operands).first(count)) {
          if (std::ranges::count(seen, source) == 0) seen.push_back(source);
        }
      } else {
        return std::nullopt;
      }
    }
    return sources;
  }

  /// Evaluates nodes of a loop that has not begun, with a probe for its counter.
  class Lookahead {
   public:
    Lookahead(Activation& activation, const Loop& loop)
        : outer_(activation),
          loop_(loop),
          entry_(activation.premises(activation.graph_.facts[loop.header].guard)),
          probe_(activation.atoms_.counter(std::nullopt)) {}

    std::optional<Polynomial> counter_limited_by(const Comparison<NodeId>& test) {
      const auto values = with_values(test, [&](NodeId id) { return value(id, 0); });
      return limited_counter(outer_.solver_, values, probe_.leading(), entry_);
    }
    bool saw_scaling() const { return saw_scaling_; }

   private:
    Polynomial value(NodeId id, int depth) {
      if (loop_.follows(outer_.graph_[id])) return outer_.values_[id];
      if (const auto found = values_.find(id); found != values_.end()) return found->second;
      Polynomial found = compute(id, depth + 1);
      return values_[id] = std::move(found);
    }

    Polynomial compute(NodeId id, int depth) {
      const FlowGraph& graph = outer_.graph_;
      const Node& node = graph.nodes[id];
      if (graph.is_variable(id) && node.block == loop_.header) {
        saw_scaling_ |= graph.evolutions.at(id).kind == Evolution::Kind::scales;
        return outer_.carried(id, probe_);
      } else if (graph.is_arithmetic(node) && depth < max_lookahead) {
        const Polynomial left = value(node.operands[0], depth);
        return Arithmetic(outer_.solver_, node.is_wide(), entry_)
            .apply(node.opcode, left, value(node.operands.back(), depth));
      } else if (node.kind == ir::Kind::phi && !graph.is_variable(id) &&
                 node.operands.size() <= max_sources && depth < max_lookahead) {
        const Polynomial first = value(node.operands[0], depth);
        const auto is_same = [&](NodeId other) { return value(other, depth) == first; };
        if (std::ranges::all_of(node.operands, is_same)) return first;
      } else if (node.has(OpcodeFlags::loads) && depth < max_lookahead) {
        const Polynomial address = outer_.address(node, value(node.operands[0], depth));
        return outer_.walker_.memory_.load(address, node.opcode);
      }
      return outer_.atoms_.unknown(node.is_wide());
    }

    Activation& outer_;
    const Loop& loop_;
    Premises entry_;
    Polynomial probe_;
    std::map<NodeId, Polynomial> values_;
    bool saw_scaling_ = false;
  };

  OpenLoop count(const Loop& loop) {
    OpenLoop open;
    // Each limit may bring conditions, and a proof should have none that it does not need.
    if (!solver_.rigorous() || loop.addressing) {
      Lookahead lookahead(*this, loop);
      for (const Condition& condition : loop.continuation) {
        for (const Comparison<NodeId>& test : comparisons_in(graph_, condition)) {
          const std::optional<Polynomial> counter = lookahead.counter_limited_by(test);
          if (!counter) continue;
          open.counter = counter->leading();
          if (!atoms_.is_wild(*counter)) return open;
        }
      }
      if (lookahead.saw_scaling()) open.brief = scaling_iterations;
    }
    if (open.counter == no_atom) open.counter = atoms_.counter(std::nullopt).leading();
    return open;
  }

  Polynomial address(const Node& node, const Polynomial& base) {
    return Arithmetic(solver_, false, Premises::none)
        .normal(base + static_cast<double>(node.offset));
  }

  void load_or_store(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Polynomial at = address(node, input(node, 0));
    const uint32_t size = info(node.opcode).access_size;
    walker_.access({at, size, node.has(OpcodeFlags::stores), premises(guard_of(node))});
    MemoryModel& memory = walker_.memory_;
    if (node.has(OpcodeFlags::loads)) {
      if (graph_.needed[id]) values_[id] = memory.load(at, node.opcode);
      return;
    }
    const Node& stored = graph_.nodes[node.operands[1]];
    if (node.opcode == Opcode::i32_store) walker_.on_store(at, input(node, 1));
    if (node.opcode == Opcode::i64_store && stored.opcode == Opcode::i64_load) {
      // Structures are copied eight bytes at a time, pointers and all.
      memory.copy(at, address(stored, input(stored, 0)), size, walker_.innermost_loop());
    } else if (node.opcode == Opcode::i64_store && stored.kind == ir::Kind::constant) {
      // So are two constants stored, such as a parallel loop's bounds.
      for (const int half : {0, 4}) {
        memory.store(at + half, 4, static_cast<int32_t>(FlowGraph::number(stored) >> 8 * half),
                     walker_.innermost_loop(), guard_of(node) != 0);
      }
    } else if (!stored.is_integer()) {
      memory.forget(at);
    } else {
      memory.store(at, size, input(node, 1), walker_.innermost_loop(), guard_of(node) != 0);
    }
  }

  /// Advice takes every thread's variables to be those of the first.
  std::optional<double> thread_local_base(uint32_t index) const {
    const Global& global = walker_.module_.globals[index];
    if (solver_.rigorous() || global.name != "__tls_base" || !global.initial_value()) return {};
    return global.initial_value()->as<int32_t>();
  }

  void access_atomically(const Node& node) {
    const AtomicOperation operation = atomic_operation(node.opcode);
    if (operation == AtomicOperation::fence) return;
    const Polynomial at = address(node, input(node, 0));
    const uint32_t size = info(node.opcode).access_size;
    walker_.access({at, size, false, premises(guard_of(node))});
    if (operation < AtomicOperation::store) return;
    walker_.access({at, size, true, premises(guard_of(node))});
    walker_.memory_.forget(at);
  }

  void call(NodeId id) {
    const Node& node = graph_[id];
    Call call;
    for (const NodeId argument : node.operands) call.arguments.push_back(values_[argument]);
    const auto take_last = [&] {
      Polynomial last = std::move(call.arguments.back());
      call.arguments.pop_back();
      return last;
    };
    call.stack_pointer = take_last();
    if (node.is(Opcode::call)) {
      call.function = node.index;
    } else {
      call.type = node.index;
      call.element = take_last();
    }
    call.premises = premises(guard_of(node));
    std::optional<Polynomial> result = walker_.on_call(call);
    const Node& first = graph_[id + 1];
    if (first.kind != ir::Kind::result || !graph_.needed[id + 1]) return;
    values_[id + 1] =
        result ? *std::move(result) : atoms_.unknown(first.is_wide(), Atom::Kind::loaded, {0});
  }

  void perform(NodeId id) {
    const Node& node = graph_[id];
    switch (as_effect(node.opcode)) {
      case EffectOpcode::call:
      case EffectOpcode::call_indirect:
      case EffectOpcode::return_call:
      case EffectOpcode::return_call_indirect:
        return call(id);
      case EffectOpcode::memory_copy:
        return walker_.move_bytes(input(node, 0), input(node, 1), input(node, 2),
                                  premises(guard_of(node)));
      case EffectOpcode::memory_fill:
      case EffectOpcode::memory_init:
        return walker_.move_bytes(input(node, 0), {}, input(node, 2), premises(guard_of(node)));
      case EffectOpcode::atomic:
        access_atomically(node);
        break;
      case EffectOpcode::memory_grow:
        walker_.on_grow();
        break;
      case EffectOpcode::global_get:
        if (const auto base = thread_local_base(node.index); base && graph_.needed[id]) {
          values_[id] = *base;
          return;
        }
        break;
      // None of these touches the memory's bytes.
      case EffectOpcode::memory_size:
      case EffectOpcode::data_drop:
      case EffectOpcode::global_set:
      case EffectOpcode::table_get:
      case EffectOpcode::table_set:
      case EffectOpcode::table_size:
      case EffectOpcode::table_grow:
      case EffectOpcode::table_fill:
      case EffectOpcode::table_copy:
      case EffectOpcode::table_init:
      case EffectOpcode::elem_drop:
        break;
      case EffectOpcode::other:
        if (node.is_access()) return load_or_store(id);
        if (node.kind == ir::Kind::result && graph_[id - 1].is_call()) return;
    }
    if (graph_.needed[id]) values_[id] = evaluate(node);
  }

  Walker& walker_;
  Solver& solver_;
  Atoms& atoms_;
  const FlowGraph& graph_;
  const Call& call_;
  std::vector<Polynomial> values_;                 ///< By node. Zero unless it is needed.
  std::vector<std::optional<Premises>> premises_;  ///< By guard.
  std::vector<BlockId> ends_;                      ///< The last block of each open loop.
};

Return Walker::walk(const FlowGraph& graph, const Call& call) {
  Return result = Activation(*this, graph, call).run();
  memory_.drop_frames_below(call.stack_pointer);
  return result;
}

void Walker::access(Access access) {
  atoms_.spend(2);
  on_access(access);
  memory_.record(std::move(access));
}

void Walker::move_bytes(const Polynomial& to, const std::optional<Polynomial>& from,
                        const Polynomial& size, Premises premises) {
  const Polynomial bytes = Arithmetic(solver_, false, premises).word(size, false);
  access({to, bytes, true, premises, true});
  if (!from) return;
  access({*from, bytes, false, premises, true});
  memory_.copy(to, *from, bytes, innermost_loop());
}

void Walker::run(uint32_t function, const FlowGraph& graph) {
  Call call;
  call.function = function;
  call.stack_pointer = atoms_.formula(Operation::stack_pointer);
  for (const ValueType type : module_.type_of(function).parameters) {
    const Operation operation =
        type == ValueType::i64 ? Operation::argument64 : Operation::argument;
    call.arguments.push_back(
        atoms_.formula(operation, {static_cast<double>(call.arguments.size())}));
  }
  on_start(call);
  walk(graph, call);
  if (!memory_.start_again()) return;
  on_start(call);
  walk(graph, call);
}

}  // namespace ferry::profiler

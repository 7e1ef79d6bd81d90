// Builds a flow graph in one pass over structured bytecode.
#include "profiler/program/flow_graphs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "common/ir/loop_assignments.hpp"
#include "common/wasm/instruction_reader.hpp"
#include "profiler/program/evolution.hpp"
#include "profiler/program/relevance.hpp"

namespace ferry::profiler {
namespace {

using Kind = Node::Kind;

constexpr uint64_t steps_in_module = 200'000'000;
constexpr uint64_t steps_in_function = 8'000'000;
/// Of nodes, their inputs and guards, which is what stays in memory.
constexpr uint64_t nodes_in_module = 4'000'000;
constexpr uint64_t nodes_in_function = 400'000;
/// A value that more paths than this disagree on is unknown.
constexpr size_t max_merge_inputs = 8;
constexpr size_t max_conditions = 8;

bool is_integer(ValueType type) { return type == ValueType::i32 || type == ValueType::i64; }

struct State {
  bool reachable = true;
  uint32_t guard = 0;
  /// The integer locals and then the stack pointer. A branch appends the values that it carries.
  std::vector<NodeId> slots;
};

/// The paths that have reached a label so far.
struct Arrivals {
  State first{.reachable = false, .guard = 0, .slots = {}};
  std::map<uint32_t, std::vector<NodeId>> other_values;  ///< By slot.
  std::vector<uint32_t> guards;
};

struct Block {
  Opcode opcode = Opcode::block;
  BlockType type;
  size_t stack_height = 0;
  Arrivals arrivals;
  State untaken;  ///< Of an `if`, with its parameters appended.
  uint32_t loop = 0;
  uint32_t entry_guard = 0;
  std::vector<std::pair<uint32_t, NodeId>> carried;  ///< By slot.
};

class Builder {
 public:
  Builder(const Module& module, uint32_t function, std::optional<uint32_t> stack_pointer_global,
          Budget& steps, Budget& nodes)
      : module_(module),
        function_(function),
        stack_pointer_global_(stack_pointer_global),
        steps_(steps),
        nodes_(nodes) {}

  FlowGraph build() && {
    steps_.spend(module_.functions[function_].body.size() +
                 module_.functions[function_].local_count);
    declare_locals();
    assignments_ = {module_, function_, [&](const Instruction& instruction) {
                      if (instruction.opcode == Opcode::loop) nodes_.spend();
                      return assigned_slot(instruction);
                    }};
    blocks_.emplace_back().type.results = module_.type_of(function_).results;
    for (InstructionReader reader(module_, function_); !reader.at_end();) visit(reader.next());
    if (state_.reachable) {
      if (!stack_.empty()) graph_.result = stack_.front();
      graph_.final_stack_pointer = stack_pointer();
    }
    mark_relevant_nodes(graph_);
    return std::move(graph_);
  }

 private:
  NodeId add(Kind kind, bool wide = false, int64_t number = 0, std::vector<NodeId> inputs = {},
             Opcode opcode = Opcode::nop) {
    nodes_.spend(1 + inputs.size() / 4);
    graph_.nodes.push_back(
        {kind, opcode, wide, false, false, state_.guard, number, std::move(inputs)});
    return static_cast<NodeId>(graph_.nodes.size() - 1);
  }
  NodeId unknown(ValueType type) {
    return is_integer(type) ? add(Kind::unknown, type == ValueType::i64) : untracked;
  }
  NodeId& stack_pointer() { return state_.slots.back(); }
  NodeId pop() {
    const NodeId top = stack_.back();
    stack_.pop_back();
    return top;
  }
  std::vector<NodeId> pop(size_t count) {
    steps_.spend(count);
    std::vector<NodeId> values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  void declare_locals() {
    add(Kind::unknown);
    const NodeId zero[] = {add(Kind::constant), add(Kind::constant, true)};
    const size_t parameters = module_.type_of(function_).parameters.size();
    for (const ValueType type : module_.local_types(function_)) {
      const size_t local = slot_of_.size();
      const bool wide = type == ValueType::i64;
      slot_of_.emplace_back();
      if (!is_integer(type)) continue;
      slot_of_.back() = static_cast<uint32_t>(state_.slots.size());
      state_.slots.push_back(local < parameters
                                 ? add(Kind::parameter, wide, static_cast<int64_t>(local))
                                 : zero[wide]);
    }
    state_.slots.push_back(add(Kind::stack_pointer));
    slot_count_ = static_cast<uint32_t>(state_.slots.size());
  }

  std::optional<uint32_t> assigned_slot(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::local_set || instruction.opcode == Opcode::local_tee) {
      return slot_of_[instruction.index];
    }
    const bool moves_stack =
        instruction.opcode == Opcode::global_set && instruction.index == stack_pointer_global_;
    return moves_stack ? std::optional(slot_count_ - 1) : std::nullopt;
  }

  uint32_t assuming(NodeId value, bool nonzero) {
    nodes_.spend();
    graph_.guards.push_back(
        {{value, nonzero}, state_.guard, graph_.guards[state_.guard].depth + 1});
    return static_cast<uint32_t>(graph_.guards.size() - 1);
  }
  uint32_t common_guard(uint32_t left, uint32_t right) {
    while (left != right) {
      steps_.spend();
      uint32_t& deeper = graph_.guards[left].depth > graph_.guards[right].depth ? left : right;
      deeper = graph_.guards[deeper].parent;
    }
    return left;
  }
  std::vector<Condition> conditions(uint32_t guard, uint32_t above) const {
    std::vector<Condition> list;
    for (; guard != above && list.size() < max_conditions; guard = graph_.guards[guard].parent) {
      list.push_back(graph_.guards[guard].condition);
    }
    return list;
  }

  /// The current state under `guard`, with the top `count` operands appended.
  State leaving(uint32_t guard, size_t count) {
    steps_.spend(slot_count_ + count);
    State state{true, guard, state_.slots};
    state.slots.insert(state.slots.end(), stack_.end() - static_cast<ptrdiff_t>(count),
                       stack_.end());
    return state;
  }
  void resume(State state, size_t stack_height) {
    stack_.resize(stack_height);
    state_ = std::move(state);
    if (!state_.reachable) return;
    stack_.insert(stack_.end(), state_.slots.begin() + slot_count_, state_.slots.end());
    state_.slots.resize(slot_count_);
  }

  void arrive(Arrivals& arrivals, State state) {
    if (arrivals.guards.size() <= 2) arrivals.guards.push_back(state.guard);
    if (!arrivals.first.reachable) {
      arrivals.first = std::move(state);
      return;
    }
    arrivals.first.guard = common_guard(arrivals.first.guard, state.guard);
    for (uint32_t slot = 0; slot < state.slots.size(); ++slot) {
      if (state.slots[slot] == arrivals.first.slots[slot]) continue;
      steps_.spend(8);
      std::vector<NodeId>& others = arrivals.other_values[slot];
      if (others.size() < max_merge_inputs && std::ranges::count(others, state.slots[slot]) == 0) {
        others.push_back(state.slots[slot]);
      }
    }
  }
  std::vector<NodeId> values_at(const Arrivals& arrivals, uint32_t slot) {
    std::vector<NodeId> values{arrivals.first.slots[slot]};
    if (const auto others = arrivals.other_values.find(slot);
        others != arrivals.other_values.end()) {
      if (others->second.size() == max_merge_inputs) {
        return {add(Kind::unknown, graph_.nodes[values[0]].wide)};
      }
      values.insert(values.end(), others->second.begin(), others->second.end());
    }
    return values;
  }

  void branch(uint32_t depth, uint32_t guard) {
    Block& target = blocks_[blocks_.size() - 1 - depth];
    const size_t count = target.opcode == Opcode::loop ? 0 : target.type.results.size();
    arrive(target.arrivals, leaving(guard, count));
  }

  void begin_block(const Instruction& instruction) {
    const NodeId condition = instruction.opcode == Opcode::if_ ? pop() : untracked;
    Block& block = blocks_.emplace_back();
    block.opcode = instruction.opcode;
    block.type = instruction.block;
    block.stack_height = stack_.size() - block.type.parameters.size();
    if (instruction.opcode == Opcode::if_) {
      block.untaken = leaving(assuming(condition, false), block.type.parameters.size());
      state_.guard = assuming(condition, true);
    } else if (instruction.opcode == Opcode::loop) {
      begin_loop(block, assignments_.in(instruction));
    }
  }

  void begin_loop(Block& block, std::span<const uint32_t> assigned) {
    block.loop = static_cast<uint32_t>(graph_.loops.size());
    block.entry_guard = state_.guard;
    open_loops_.push_back(block.loop);
    innermost_body_.clear();
    Loop& loop = graph_.loops.emplace_back();
    loop.begin = add(Kind::loop_begin, false, block.loop);
    loop.depth = static_cast<uint32_t>(open_loops_.size());
    steps_.spend(assigned.size());
    for (const uint32_t slot : assigned) {
      NodeId& value = state_.slots[slot];
      if (value > loop.begin) continue;
      value = add(Kind::carried, graph_.nodes[value].wide, block.loop, {value});
      block.carried.emplace_back(slot, value);
    }
    stack_.resize(block.stack_height);
    for (const ValueType type : block.type.parameters) stack_.push_back(unknown(type));
  }

  void end_loop(const Block& block) {
    Loop& loop = graph_.loops[block.loop];
    loop.repeats = block.arrivals.first.reachable;
    if (loop.repeats) loop.continuation = conditions(block.arrivals.first.guard, block.entry_guard);
    if (loop.repeats && &loop == &graph_.loops.back()) {
      loop.recurrence = recurrence_of(innermost_body_);
    }
    for (const auto& [slot, node] : block.carried) {
      if (loop.repeats) {
        for (const NodeId next : values_at(block.arrivals, slot)) {
          graph_.nodes[node].inputs.push_back(next);
        }
      }
      graph_.evolutions[node] = evolution_of(graph_, node, steps_);
    }
    add(Kind::loop_end, false, block.loop);
    open_loops_.pop_back();
    if (!state_.reachable) stack_.resize(block.stack_height);
  }

  void begin_else() {
    if (state_.reachable) branch(0, state_.guard);
    Block& block = blocks_.back();
    block.opcode = Opcode::else_;
    resume(std::move(block.untaken), block.stack_height);
  }

  void end_block() {
    Block& block = blocks_.back();
    if (block.opcode == Opcode::loop) {
      end_loop(block);
    } else {
      if (state_.reachable) branch(0, state_.guard);
      if (block.opcode == Opcode::if_) arrive(block.arrivals, std::move(block.untaken));
      state_.guard = block.arrivals.first.guard;
      for (const auto& [slot, others] : block.arrivals.other_values) {
        std::vector<NodeId> values = values_at(block.arrivals, slot);
        const bool wide = graph_.nodes[values[0]].wide;
        block.arrivals.first.slots[slot] =
            values.size() == 1 ? values[0] : add(Kind::merge, wide, 0, std::move(values));
        if (const std::vector<uint32_t>& guards = block.arrivals.guards; guards.size() == 2) {
          graph_.path_guards[block.arrivals.first.slots[slot]] = {guards[0], guards[1]};
        }
      }
      resume(std::move(block.arrivals.first), block.stack_height);
    }
    blocks_.pop_back();
  }

  void call(Kind kind, uint32_t index, const FunctionType& type) {
    const NodeId element = kind == Kind::call_indirect ? pop() : untracked;
    std::vector<NodeId> inputs = pop(type.parameters.size());
    inputs.push_back(stack_pointer());
    if (kind == Kind::call_indirect) inputs.push_back(element);
    steps_.spend(type.results.size());
    const bool wide = !type.results.empty() && type.results[0] == ValueType::i64;
    const NodeId node = add(kind, wide, index, std::move(inputs));
    for (const ValueType& result : type.results) {
      const bool first = &result == type.results.data();
      stack_.push_back(first && is_integer(result) ? node : unknown(result));
    }
  }

  void get_global(uint32_t index) {
    const Global& global = module_.globals[index];
    const bool fixed = !global.is_mutable && is_integer(global.type) && global.initial &&
                       global.initial->kind == ConstantExpression::Kind::value;
    if (index == stack_pointer_global_) {
      stack_.push_back(stack_pointer());
    } else {
      stack_.push_back(fixed ? constant(global.type, global.initial->value) : unknown(global.type));
    }
  }

  NodeId constant(ValueType type, Value value) {
    const bool wide = type == ValueType::i64;
    return add(Kind::constant, wide, wide ? value.as<int64_t>() : value.as<int32_t>());
  }

  void compute(const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    const OpcodeInfo& about = info(opcode);
    std::vector<NodeId> inputs = pop(about.operand_count());
    const bool wide = about.result == ValueType::i64;
    NodeId node = untracked;
    if (about.access_size != 0) {
      const Kind kind = about.is_load() ? Kind::load : Kind::store;
      node = add(kind, wide, instruction.offset, std::move(inputs), opcode);
    } else if (opcode == Opcode::memory_copy || opcode == Opcode::memory_fill ||
               opcode == Opcode::memory_init) {
      add(Kind::bulk, false, 0, std::move(inputs), opcode);
    } else if (opcode == Opcode::memory_grow) {
      node = add(Kind::grow);
    } else if (opcode == Opcode::i32_const || opcode == Opcode::i64_const) {
      node = constant(about.result, instruction.constant);
    } else if (inputs.empty() || std::ranges::count(inputs, untracked) > 0) {
      node = unknown(about.result);
    } else if (is_integer(about.result)) {
      node = add(Kind::operation, wide, 0, std::move(inputs), opcode);
    }
    if (about.result != ValueType::none)
      stack_.push_back(is_integer(about.result) ? node : untracked);
  }

  void skip_unreachable(const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::block || opcode == Opcode::loop || opcode == Opcode::if_) {
      ++unreachable_blocks_;
    } else if (unreachable_blocks_ > 0) {
      if (opcode == Opcode::end) --unreachable_blocks_;
    } else if (opcode == Opcode::else_) {
      begin_else();
    } else if (opcode == Opcode::end) {
      if (!open_loops_.empty()) innermost_body_.push_back({opcode});
      end_block();
    }
  }

  void count(const Instruction& instruction) {
    if (open_loops_.empty()) return graph_.operations.count(instruction.opcode);
    graph_.loops[open_loops_.back()].operations.count(instruction.opcode);
    Step& step = innermost_body_.emplace_back(Step{instruction.opcode, instruction.index});
    if (step.opcode == Opcode::call) step.operand = module_.type_of(step.operand).parameters.size();
  }

  void visit(const Instruction& instruction) {
    if (!state_.reachable) return skip_unreachable(instruction);
    count(instruction);
    if (has_fixed_type(instruction.opcode)) return compute(instruction);
    if (const auto slot = assigned_slot(instruction)) state_.slots[*slot] = stack_.back();
    switch (instruction.opcode) {
      case Opcode::block:
      case Opcode::loop:
      case Opcode::if_:
        return begin_block(instruction);
      case Opcode::else_:
        return begin_else();
      case Opcode::end:
        return end_block();
      case Opcode::br_if: {
        const NodeId condition = pop();
        branch(instruction.index, assuming(condition, true));
        state_.guard = assuming(condition, false);
        return;
      }
      case Opcode::br_table:
        pop();
        for (const uint32_t depth : instruction.targets) branch(depth, state_.guard);
        [[fallthrough]];
      case Opcode::br:
        branch(instruction.index, state_.guard);
        state_.reachable = false;
        return;
      case Opcode::return_:
        branch(static_cast<uint32_t>(blocks_.size() - 1), state_.guard);
        [[fallthrough]];
      case Opcode::unreachable:
        state_.reachable = false;
        return;
      case Opcode::call:
        return call(Kind::call, instruction.index, module_.type_of(instruction.index));
      case Opcode::call_indirect:
        return call(Kind::call_indirect, instruction.index, module_.types[instruction.index]);
      case Opcode::select:
      case Opcode::select_typed: {
        std::vector<NodeId> inputs = pop(3);
        const NodeId first = inputs[0];
        const bool wide = graph_.nodes[first].wide;
        return stack_.push_back(first == untracked ? first
                                                   : add(Kind::select, wide, 0, std::move(inputs)));
      }
      case Opcode::local_get: {
        const std::optional<uint32_t> slot = slot_of_[instruction.index];
        return stack_.push_back(slot ? state_.slots[*slot] : untracked);
      }
      case Opcode::global_get:
        return get_global(instruction.index);
      case Opcode::drop:
      case Opcode::local_set:
      case Opcode::global_set:
        return replace_operands(1);
      case Opcode::table_get:
        return replace_operands(1, ValueType::funcref);
      case Opcode::table_set:
        return replace_operands(2);
      case Opcode::table_grow:
        return replace_operands(2, ValueType::i32);
      case Opcode::table_fill:
        return replace_operands(3);
      case Opcode::ref_null:
        return replace_operands(0, ValueType::funcref);
      case Opcode::ref_is_null:
        return replace_operands(1, ValueType::i32);
      default:
        return;
    }
  }

  void replace_operands(size_t count, ValueType result = ValueType::none) {
    stack_.resize(stack_.size() - count);
    if (result != ValueType::none) stack_.push_back(unknown(result));
  }

  const Module& module_;
  uint32_t function_;
  std::optional<uint32_t> stack_pointer_global_;
  Budget& steps_;
  Budget& nodes_;

  std::vector<std::optional<uint32_t>> slot_of_;  ///< By local.
  uint32_t slot_count_ = 0;
  LoopAssignments assignments_;

  FlowGraph graph_;
  State state_;
  std::vector<NodeId> stack_;
  std::vector<Block> blocks_;
  std::vector<uint32_t> open_loops_;
  std::vector<Step> innermost_body_;  ///< Since the latest loop began.
  size_t unreachable_blocks_ = 0;
};

}  // namespace

FlowGraphs::FlowGraphs(const Module& module, std::optional<uint32_t> stack_pointer_global)
    : module_(module),
      stack_pointer_global_(stack_pointer_global),
      steps_(steps_in_module),
      nodes_(nodes_in_module) {}

const FlowGraph* FlowGraphs::of(uint32_t function) {
  const auto [entry, is_new] = graphs_.try_emplace(function);
  if (is_new && !module_.functions[function].imported()) {
    try {
      Budget steps(steps_, steps_in_function);
      Budget nodes(nodes_, nodes_in_function);
      entry->second = std::make_unique<FlowGraph>(
          Builder(module_, function, stack_pointer_global_, steps, nodes).build());
    } catch (const OverBudget&) {
      return nullptr;
    }
  }
  return entry->second.get();
}

}  // namespace ferry::profiler
